---
- name: Run OpenSM and confirm that it answers
  gpufleet.cluster.opensm_manager:
    rails: "{{ _gpufleet_plan.opensm.rails }}"
    routing_engines: "{{ _gpufleet_plan.settings.opensm_routing_engine }}"
    options: "{{ opensm_options | default({}, true) | gpufleet.cluster.opensm_options }}"
  module_defaults:
    gpufleet.cluster.opensm_manager: "{{ _gpufleet_plan.options.opensm_manager }}"
  register: _opensm_manager_outcome
  tags: [always]
