---
- name: Probe the node and resolve its stack
  gpufleet.cluster.stack_plan:
    refuse: "{{ _gpufleet_refuse | default(true) }}"
    locks: "{{ _gpufleet_locks | default(false) }}"
  register: _gpufleet_plan
  tags: [always]
