---
- name: Block nouveau and nova from the next boot on
  gpufleet.cluster.nouveau_block:
  module_defaults:
    gpufleet.cluster.nouveau_block: "{{ _gpufleet_plan.options.nouveau_block }}"
  when: _gpufleet_plan.stack.manages_driver
  register: _nouveau_outcome

- name: Report the findings
  ansible.builtin.import_tasks: ../../needs_plan/tasks/verdict.yml
