---
# Secrets go straight from the inventory to the modules, and never into the registered plan.
_gpufleet_sources:
  repositories: "{{ _gpufleet_plan.sources.repositories | default([]) }}"
  components: "{{ _gpufleet_plan.sources.components | default(omit) }}"
  proxy: "{{ repositories_proxy | default(omit, true) }}"
  username: "{{ repositories_username | default(omit, true) }}"
  password: "{{ repositories_password | default(omit, true) }}"
  offline: "{{ _gpufleet_is.offline }}"
  locked: "{{ _gpufleet_plan.locked | default('') }}"
  staged: "{{ _gpufleet_is.staged }}"

# For packages that only the distribution has, so that no vendor's repository is asked.
_gpufleet_distribution_sources:
  proxy: "{{ repositories_proxy | default(omit, true) }}"
  offline: "{{ _gpufleet_is.offline }}"
  locked: "{{ _gpufleet_plan.locked | default('') }}"
  staged: "{{ _gpufleet_is.staged }}"

# For runfiles, archives and wheels.
_gpufleet_access:
  proxy: "{{ repositories_proxy | default(omit, true) }}"
  login_url: "{{ gpufleet_mirror | default(omit, true) }}"
  username: "{{ repositories_username | default(omit, true) }}"
  password: "{{ repositories_password | default(omit, true) }}"
  queries: "{{ query('gpufleet.cluster.url_queries') }}"

# Where kubectl runs, unless a role's setting names a host.
_gpufleet_kubectl_host: "{{ groups.kube_control_plane | default([inventory_hostname], true) | first }}"

# What follows from the kind of run. plugins/plugin_utils/_core/modes.py lists the kinds.
_gpufleet_is:
  offline: "{{ _gpufleet_run | default('') == 'audit' }}"
  staged: "{{ _gpufleet_run | default('') == 'upgrade_forward' }}"

# In check mode this means that a real run would have a working driver by now.
_gpufleet_no_reboot_pending: "{{ _reboot_outcome.findings | default(none) == [] }}"
