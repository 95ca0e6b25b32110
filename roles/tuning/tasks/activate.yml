---
- name: Tune the host and compare its live values
  gpufleet.cluster.host_tuning:
    governor: "{{ _gpufleet_plan.tuning.governor | default(omit, true) }}"
    tuned_foreseen: "{{ not _tuning_packages_outcome.pending | default(true) }}"
    reboot_foreseen: "{{ _gpufleet_no_reboot_pending }}"
  module_defaults:
    gpufleet.cluster.host_tuning: "{{ _gpufleet_plan.options.host_tuning }}"
  when: _gpufleet_plan.tuning.activates
  register: _tuning_host_outcome
