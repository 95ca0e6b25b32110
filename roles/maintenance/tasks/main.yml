---
- name: Maintain
  ansible.builtin.include_role:
    name: gpufleet.cluster.upgrade
    tasks_from: maintain
  tags: [always]
