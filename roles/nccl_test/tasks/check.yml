---
- name: Run an all-reduce within the node, if it is idle
  gpufleet.cluster.nccl_test:
    min_mib: "{{ _gpufleet_plan.nccl_test.min_mib }}"
    min_gbytes_per_s: "{{ _gpufleet_plan.nccl_test.floor | default(omit, true) }}"
    settings: "{{ _gpufleet_plan.settings.nccl_settings }}"
    title: one node
    rails: "{{ _gpufleet_plan.settings.fabric_rails }}"
    rail_count: "{{ _gpufleet_plan.settings.gpufleet_hardware.rails | default(omit, true) }}"
    address: "{{ _gpufleet_plan.settings.fabric_address | default(omit, true) }}"
    ignored_gpus: "{{ _gpufleet_plan.settings.gpufleet_ignored_gpus }}"
    summarised: true
  module_defaults:
    gpufleet.cluster.nccl_test: "{{ _gpufleet_plan.options.nccl_test }}"
  timeout: 0
  when: _gpufleet_plan.nccl_test.min_mib is defined
  register: _nccl_test_node_outcome
