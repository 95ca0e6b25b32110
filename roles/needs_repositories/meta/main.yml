---
galaxy_info:
  author: The gpufleet.cluster maintainers
  description: Internal. Add the repositories for a role in a user's own play
  license: GPL-3.0-or-later
  min_ansible_version: "2.18"
dependencies:
  - role: gpufleet.cluster.needs_plan
