---
# Before the packages, whose scripts may load the module.
- name: Set the module options
  gpufleet.cluster.driver_options:
    modules: "{{ _gpufleet_plan.settings.nvidia_driver_module_options }}"
  module_defaults:
    gpufleet.cluster.driver_options: "{{ _gpufleet_plan.options.driver_options }}"
  when: _gpufleet_plan.stack.manages_driver
  register: _nvidia_driver_options_outcome

- name: Remove the driver that a runfile has installed
  gpufleet.cluster.driver_runfile:
    drained: "{{ _gpufleet_is.staged }}"
  when: _gpufleet_plan.files.driver.replace | default(false)
  register: _nvidia_driver_removal_outcome

- name: Install and hold the driver
  gpufleet.cluster.pinned_packages:
    name: nvidia_driver
    packages: "{{ _gpufleet_plan.sets.nvidia_driver.packages }}"
    rules: "{{ _gpufleet_plan.sets.nvidia_driver.rules }}"
    sources: "{{ _gpufleet_sources }}"
    lock_timeout: "{{ _gpufleet_plan.settings.gpufleet_dpkg_lock_timeout }}"
  when: _gpufleet_plan.sets.nvidia_driver is defined
  register: _nvidia_driver_packages_outcome

- name: Install and hold NVLSM
  gpufleet.cluster.pinned_packages:
    name: nvlsm
    packages: "{{ _gpufleet_plan.sets.nvlsm.packages }}"
    rules: "{{ _gpufleet_plan.sets.nvlsm.rules }}"
    sources: "{{ _gpufleet_sources }}"
    lock_timeout: "{{ _gpufleet_plan.settings.gpufleet_dpkg_lock_timeout }}"
  when: _gpufleet_plan.sets.nvlsm is defined
  register: _nvidia_driver_nvlsm_packages_outcome

- name: Install the driver from its runfile
  gpufleet.cluster.driver_runfile:
    runfile: "{{ _gpufleet_plan.files.driver.wanted }}"
    drained: "{{ _gpufleet_is.staged }}"
    access: "{{ _gpufleet_access }}"
  when: _gpufleet_plan.files.driver.wanted is defined and not _nvidia_driver_packages_outcome.pending
  register: _nvidia_driver_runfile_outcome

- name: Build the driver for the running and the next kernel
  gpufleet.cluster.driver_build:
    just_installed: "{{ _nvidia_driver_packages_outcome.steps | length > 0 or _nvidia_driver_runfile_outcome is changed }}"
    ofed: "{{ _rdma_stack_outcome.ofed | default(omit) }}"
    follow_ofed: "{{ _gpufleet_plan.rdma.loads_peermem }}"
  module_defaults:
    gpufleet.cluster.driver_build: "{{ _gpufleet_plan.options.driver_build }}"
  when:
    - _gpufleet_plan.stack.manages_driver
    - not _gpufleet_plan.stack.signed_modules
    - not _nvidia_driver_packages_outcome.pending
    - not _nvidia_driver_runfile_outcome.pending | default(false)
  register: _nvidia_driver_build_outcome
