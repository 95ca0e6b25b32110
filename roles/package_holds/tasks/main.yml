---
- name: Hold the kernel, and keep background updates off the stack
  gpufleet.cluster.update_guard:
    hold_kernel: "{{ _gpufleet_plan.package_holds.hold_kernel }}"
    patterns: "{{ _gpufleet_plan.package_holds.patterns }}"
    lock_timeout: "{{ _gpufleet_plan.settings.gpufleet_dpkg_lock_timeout }}"
  module_defaults:
    gpufleet.cluster.update_guard: "{{ _gpufleet_plan.options.update_guard }}"
  register: _package_holds_outcome

- name: Report the findings
  ansible.builtin.import_tasks: ../../needs_plan/tasks/verdict.yml
