---
galaxy_info:
  author: The gpufleet.cluster maintainers
  description: Read the settings and resolve the stack
  license: GPL-3.0-or-later
  min_ansible_version: "2.18"
# A play may list it again with other variables.
allow_duplicates: true
dependencies: []
