---
# As in needs_plan, which has just made the plan that the included role would make again.
- name: Add the repositories
  ansible.builtin.include_role:
    name: gpufleet.cluster.repositories
    apply:
      tags: [always]
      vars:
        _gpufleet_planned: true
  when: not _gpufleet_planned | default(false)
  tags: "{{ ['never'] if _gpufleet_planned | default(false) else [] }}"
