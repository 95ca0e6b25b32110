---
- name: Count the GPUs that the node should offer
  gpufleet.cluster.device_plugin_info:
    ignored_gpus: "{{ _gpufleet_plan.settings.gpufleet_ignored_gpus }}"
  register: _k8s_device_plugin_node_outcome

- name: Apply the plugin, and wait until each node offers its GPUs  # noqa: run-once[task]
  gpufleet.cluster.device_plugin:
    summarised: true
  module_defaults:
    gpufleet.cluster.device_plugin: "{{ _gpufleet_plan.options.device_plugin }}"
  delegate_to: "{{ _gpufleet_plan.k8s_device_plugin.host or _gpufleet_kubectl_host }}"
  run_once: true
  # A failure here would end the play for every host, and leave no summary.
  ignore_errors: true
  ignore_unreachable: true
  register: _k8s_device_plugin_result

- name: Give each node its part of the result
  ansible.builtin.set_fact:
    _k8s_device_plugin_offer_outcome: "{{ _k8s_device_plugin_result.by_host[inventory_hostname] | default(_k8s_device_plugin_failure) }}"
  vars:
    _k8s_device_plugin_failure: {failed: true, msg: "{{ _k8s_device_plugin_result.msg | default('') }}"}
