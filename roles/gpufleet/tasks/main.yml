---
- name: Make the plan, even in a planned play
  ansible.builtin.import_role:
    name: gpufleet.cluster.needs_plan
    tasks_from: plan
