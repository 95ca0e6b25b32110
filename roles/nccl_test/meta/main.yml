---
galaxy_info:
  author: The gpufleet.cluster maintainers
  description: Run an all-reduce on each idle node, and across like nodes
  license: GPL-3.0-or-later
  min_ansible_version: "2.18"
dependencies:
  - role: gpufleet.cluster.needs_plan
