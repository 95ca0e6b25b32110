---
galaxy_info:
  author: The gpufleet.cluster maintainers
  description: Load idle nodes, and find the GPUs that are slow or compute wrong
  license: GPL-3.0-or-later
  min_ansible_version: "2.18"
dependencies: []
