---
galaxy_info:
  author: The gpufleet.cluster maintainers
  description: Take drained nodes through the site's own tasks and a reboot
  license: GPL-3.0-or-later
  min_ansible_version: "2.18"
dependencies: []
