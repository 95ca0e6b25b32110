---
- name: Install and hold the RDMA stack, and lift the limit on locked memory
  gpufleet.cluster.rdma_stack:
    kind: "{{ _gpufleet_plan.rdma.kind }}"
    sets: "{{ _gpufleet_plan.rdma.sets }}"
    swap: "{{ _gpufleet_is.staged }}"
    sources: "{{ _gpufleet_sources if _gpufleet_plan.rdma.kind == 'ofed' else _gpufleet_distribution_sources }}"
    lock_timeout: "{{ _gpufleet_plan.settings.gpufleet_dpkg_lock_timeout }}"
  module_defaults:
    gpufleet.cluster.rdma_stack: "{{ _gpufleet_plan.options.rdma_stack }}"
  when: _gpufleet_plan.rdma.has_work
  register: _rdma_stack_outcome
