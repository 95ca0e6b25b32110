---
- name: Run DCGM's diagnostic, if the node is idle
  gpufleet.cluster.dcgm_diag:
    ignored_gpus: "{{ _gpufleet_plan.settings.gpufleet_ignored_gpus }}"
    summarised: true
  module_defaults:
    gpufleet.cluster.dcgm_diag: "{{ _gpufleet_plan.options.dcgm_diag }}"
  # It has a deadline of its own, which from level 2 on is longer than verify.yml's.
  timeout: 0
  when: _gpufleet_plan.settings.dcgm_diag_level > 0 and not _dcgm_packages_outcome.pending | default(false)
  register: _dcgm_diag_outcome
