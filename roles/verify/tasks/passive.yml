---
- name: Verify the driver, the libraries, the GPUs, the links and the host
  gpufleet.cluster.health_findings:
  register: _verify_health_outcome
