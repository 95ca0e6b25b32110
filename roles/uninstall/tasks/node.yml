---
- name: Take the collection off the node
  gpufleet.cluster.node_uninstall:
    state: absent
  register: _uninstall_removal_outcome
