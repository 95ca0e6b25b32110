---
- name: Install or remove the node's watch
  gpufleet.cluster.node_watch:
  when: _gpufleet_plan.health_watch | length > 0
  register: _health_watch_outcome

- name: Report the findings
  ansible.builtin.import_tasks: ../../needs_plan/tasks/verdict.yml
