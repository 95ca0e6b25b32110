---
- name: Choose the new kernel
  gpufleet.cluster.kernel_info:
    release: "{{ _upgrade_settings.upgrade_kernel }}"
    sources: "{{ _gpufleet_sources }}"
  when: "'kernel' in _upgrade_kinds and _gpufleet_plan.is_gpu_node and _gpufleet_plan.stack.manages_driver"
  register: _upgrade_kernel_choice_outcome

- name: Resolve the stack for a drained node  # noqa: var-naming[no-role-prefix]
  gpufleet.cluster.stack_plan:
    swaps: true
    workloads: "{{ _upgrade_is_maintenance }}"
    kernel: "{{ _upgrade_kernel_choice_outcome if _upgrade_kernel_choice_outcome.release is defined else omit }}"
  register: _gpufleet_plan

- name: Look for blockers
  ansible.builtin.import_role:
    name: gpufleet.cluster.preflight
    tasks_from: check
  when: _gpufleet_plan.node is defined
