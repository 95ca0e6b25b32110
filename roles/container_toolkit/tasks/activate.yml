---
- name: Keep the CDI specification and the device links current
  gpufleet.cluster.cdi_spec:
    generate: "{{ _gpufleet_plan.settings.container_toolkit_cdi }}"
    compare: false
    foreseen: "{{ _gpufleet_no_reboot_pending and not _container_toolkit_packages_outcome.pending | default(false) }}"
    libraries_return: "{{ _nvidia_driver_packages_outcome.changed | default(false) and not _reboot_outcome.changed | default(false) }}"
  module_defaults:
    gpufleet.cluster.cdi_spec: "{{ _gpufleet_plan.options.cdi_spec }}"
  when:
    - _gpufleet_plan.sets.container_toolkit is defined
    - _gpufleet_plan.node.gpus | length > 0
  register: _container_toolkit_cdi_outcome
