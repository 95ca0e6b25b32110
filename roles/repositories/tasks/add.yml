---
- name: Add the repositories and their keys
  gpufleet.cluster.apt_repositories:
    repositories: "{{ _gpufleet_plan.sources.repositories }}"
    components: "{{ _gpufleet_plan.sources.components }}"
    proxy: "{{ _gpufleet_proxy | default(omit, true) }}"
    username: "{{ _gpufleet_username | default(omit, true) }}"
    password: "{{ _gpufleet_password | default(omit, true) }}"
    offline: "{{ _gpufleet_is.offline }}"
    refresh: "{{ _preflight_outcome.renewed_keys | default([]) | length > 0 }}"
  when: _gpufleet_plan.sources | length > 0
  register: _repositories_outcome
