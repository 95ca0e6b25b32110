---
galaxy_info:
  author: The gpufleet.cluster maintainers
  description: Run NVIDIA's device plugin on an existing Kubernetes cluster
  license: GPL-3.0-or-later
  min_ansible_version: "2.18"
dependencies:
  - role: gpufleet.cluster.needs_plan
