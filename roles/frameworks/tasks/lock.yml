---
- name: Resolve the Python environments
  gpufleet.cluster.python_environments_info:
    environments: "{{ _gpufleet_plan.frameworks.environments | gpufleet.cluster.with_build_variables(_gpufleet_environments) }}"
    access: "{{ _gpufleet_access }}"
    sources: "{{ _gpufleet_distribution_sources }}"
  module_defaults:
    gpufleet.cluster.python_environments_info: "{{ _gpufleet_plan.options.python_environments_info }}"
  when: _gpufleet_plan.frameworks.environments is defined
  register: _frameworks_lock_outcome
