---
galaxy_info:
  author: The gpufleet.cluster maintainers
  description: Have each node check itself, and quarantine itself when it is sick
  license: GPL-3.0-or-later
  min_ansible_version: "2.18"
dependencies:
  - role: gpufleet.cluster.needs_plan
