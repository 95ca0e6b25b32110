---
- name: Set the kernel's options, and keep tuned's package from starting it
  gpufleet.cluster.tuning_preparation:
    hold_tuned: "{{ _gpufleet_plan.sets.tuning is defined }}"
  module_defaults:
    gpufleet.cluster.tuning_preparation: "{{ _gpufleet_plan.options.tuning_preparation }}"
  when: _gpufleet_plan.tuning.prepares
  register: _tuning_preparation_outcome

- name: Install tuned
  gpufleet.cluster.pinned_packages:
    name: tuning
    packages: "{{ _gpufleet_plan.sets.tuning.packages }}"
    rules: "{{ _gpufleet_plan.sets.tuning.rules }}"
    sources: "{{ _gpufleet_distribution_sources }}"
    lock_timeout: "{{ _gpufleet_plan.settings.gpufleet_dpkg_lock_timeout }}"
  when: _gpufleet_plan.sets.tuning is defined
  register: _tuning_packages_outcome
