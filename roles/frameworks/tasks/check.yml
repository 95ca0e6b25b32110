---
- name: Verify a matrix product in each environment, if the node is idle
  gpufleet.cluster.framework_check:
    environments: "{{ _gpufleet_plan.frameworks.checks | selectattr('name', 'in', _frameworks_built) | list }}"
    ignored_gpus: "{{ _gpufleet_plan.settings.gpufleet_ignored_gpus }}"
    without_gpus: "{{ _gpufleet_plan.is_client }}"
    summarised: true
  module_defaults:
    gpufleet.cluster.framework_check: "{{ _gpufleet_plan.options.framework_check }}"
  vars:
    _frameworks_built: "{{ _frameworks_environments_outcome.interpreters | default(_gpufleet_plan.settings.frameworks_environments) }}"
  timeout: 0
  when: _gpufleet_plan.frameworks.checks is defined
  register: _frameworks_check_outcome
