---
galaxy_info:
  author: The gpufleet.cluster maintainers
  description: Give each executor of an existing Apache Spark a GPU of its own
  license: GPL-3.0-or-later
  min_ansible_version: "2.18"
dependencies:
  - role: gpufleet.cluster.needs_plan
