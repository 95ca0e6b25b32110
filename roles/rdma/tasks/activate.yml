---
- name: Load the RDMA modules, and set up GPUDirect and IPoIB
  gpufleet.cluster.rdma_activation:
    kind: "{{ _gpufleet_plan.rdma.kind }}"
    loads_peermem: "{{ _gpufleet_plan.rdma.loads_peermem }}"
    progress:
      deferred: "{{ _rdma_stack_outcome.pending | default(false) or _nvidia_driver_build_outcome.findings | default([]) != [] }}"
      foreseen: "{{ _gpufleet_no_reboot_pending }}"
      rebooted: "{{ _reboot_outcome.changed | default(false) }}"
      changed: "{{ _rdma_stack_outcome.steps | default([]) != [] or _nvidia_driver_build_outcome.changed | default(false) }}"
      ofed: "{{ _rdma_stack_outcome.ofed | default(omit) }}"
  module_defaults:
    gpufleet.cluster.rdma_activation: "{{ _gpufleet_plan.options.rdma_activation }}"
  when: _gpufleet_plan.rdma.has_work
  register: _rdma_activation_outcome
