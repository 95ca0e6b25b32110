---
- name: Link each GPU by its PCI address
  gpufleet.cluster.gpu_links:
    ignored_gpus: "{{ _gpufleet_plan.gpu.ignored }}"
  module_defaults:
    gpufleet.cluster.gpu_links: "{{ _gpufleet_plan.options.gpu_links }}"
  when: _gpufleet_plan.gpu.has_links
  register: _gpu_udev_links_outcome
