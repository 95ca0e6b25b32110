---
- name: Look for security updates of what is held, in the node's own package lists
  gpufleet.cluster.security_updates_info:
  register: _package_holds_updates_outcome
