---
- name: Maintain
  ansible.builtin.include_tasks:
    file: rollout.yml
    apply:
      tags: [always]
  vars:
    _upgrade_kinds: [maintenance]
  tags: [always]
