---
galaxy_info:
  author: The gpufleet.cluster maintainers
  description: Stop managing a node
  license: GPL-3.0-or-later
  min_ansible_version: "2.18"
dependencies: []
