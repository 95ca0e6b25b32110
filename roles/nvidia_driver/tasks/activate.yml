---
- name: Load the driver and start its services
  gpufleet.cluster.driver_activation:
    modules: "{{ _gpufleet_plan.nvidia_driver.modules }}"
    services: "{{ _gpufleet_plan.nvidia_driver.services }}"
    foreseen: "{{ _gpufleet_no_reboot_pending }}"
  module_defaults:
    gpufleet.cluster.driver_activation: "{{ _gpufleet_plan.options.driver_activation }}"
  when:
    - _gpufleet_plan.stack.manages_driver
    - _gpufleet_plan.node.gpus | length > 0
  register: _nvidia_driver_activation_outcome
