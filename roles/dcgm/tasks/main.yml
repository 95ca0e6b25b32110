---
- name: Install and hold DCGM
  gpufleet.cluster.pinned_packages:
    name: dcgm
    packages: "{{ _gpufleet_plan.sets.dcgm.packages }}"
    rules: "{{ _gpufleet_plan.sets.dcgm.rules }}"
    sources: "{{ _gpufleet_sources }}"
    lock_timeout: "{{ _gpufleet_plan.settings.gpufleet_dpkg_lock_timeout }}"
  when: _gpufleet_plan.sets.dcgm is defined
  register: _dcgm_packages_outcome

- name: Run the host engine and the exporter, or stop what is turned off
  gpufleet.cluster.dcgm_services:
    stopped: "{{ _gpufleet_plan.dcgm.stopped }}"
    foreseen: "{{ _gpufleet_no_reboot_pending }}"
  module_defaults:
    gpufleet.cluster.dcgm_services: "{{ _gpufleet_plan.options.dcgm_services }}"
  when: >-
    _gpufleet_plan.dcgm.stopped | default([]) | length > 0
    or (_gpufleet_plan.sets.dcgm is defined and not _dcgm_packages_outcome.pending and _gpufleet_plan.node.gpus | length > 0)
  register: _dcgm_services_outcome

- name: Report the findings
  ansible.builtin.import_tasks: ../../needs_plan/tasks/verdict.yml
