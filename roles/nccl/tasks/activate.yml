---
# After the reboot, which may have renamed the adapters.
- name: Write the site's NCCL settings
  gpufleet.cluster.nccl_conf:
    settings: "{{ _gpufleet_plan.settings.nccl_settings }}"
    rails: "{{ _gpufleet_plan.settings.fabric_rails }}"
    rail_count: "{{ _gpufleet_plan.settings.gpufleet_hardware.rails | default(omit, true) }}"
    address: "{{ _gpufleet_plan.settings.fabric_address | default(omit, true) }}"
  module_defaults:
    gpufleet.cluster.nccl_conf: "{{ _gpufleet_plan.options.nccl_conf }}"
  # A framework that brings its own NCCL reads the file too.
  when:
    - not _gpufleet_plan.is_client
    - >-
      _gpufleet_plan.stack.nccl is not none or _gpufleet_plan.settings.nccl_settings | length > 0
      or _gpufleet_plan.node.features.has_nccl_settings
  register: _nccl_settings_outcome
