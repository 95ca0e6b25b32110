---
# Secrets go straight from the inventory to the modules, and never into the registered plan.
# A client may take them from a GPU node, which its plan names.
_gpufleet_proxy: >-
  {{ hostvars[_gpufleet_plan.inherited.repositories_proxy].repositories_proxy
  if _gpufleet_plan.inherited.repositories_proxy is defined else repositories_proxy }}
_gpufleet_username: >-
  {{ hostvars[_gpufleet_plan.inherited.repositories_username].repositories_username
  if _gpufleet_plan.inherited.repositories_username is defined else repositories_username }}
_gpufleet_password: >-
  {{ hostvars[_gpufleet_plan.inherited.repositories_password].repositories_password
  if _gpufleet_plan.inherited.repositories_password is defined else repositories_password }}
_gpufleet_environments: >-
  {{ hostvars[_gpufleet_plan.inherited.frameworks_environments].frameworks_environments
  if _gpufleet_plan.inherited.frameworks_environments is defined else frameworks_environments }}

_gpufleet_sources:
  repositories: "{{ _gpufleet_plan.sources.repositories | default([]) }}"
  components: "{{ _gpufleet_plan.sources.components | default(omit) }}"
  proxy: "{{ _gpufleet_proxy | default(omit, true) }}"
  username: "{{ _gpufleet_username | default(omit, true) }}"
  password: "{{ _gpufleet_password | default(omit, true) }}"
  offline: "{{ _gpufleet_is.offline }}"
  locked: "{{ _gpufleet_plan.locked | default('') }}"
  staged: "{{ _gpufleet_is.staged }}"

# For packages that only the distribution has, so that no vendor's repository is asked.
_gpufleet_distribution_sources:
  proxy: "{{ _gpufleet_proxy | default(omit, true) }}"
  offline: "{{ _gpufleet_is.offline }}"
  locked: "{{ _gpufleet_plan.locked | default('') }}"
  staged: "{{ _gpufleet_is.staged }}"

# For runfiles, archives and wheels.
_gpufleet_access:
  proxy: "{{ _gpufleet_proxy | default(omit, true) }}"
  login_url: "{{ _gpufleet_plan.settings.gpufleet_mirror | default(omit, true) }}"
  username: "{{ _gpufleet_username | default(omit, true) }}"
  password: "{{ _gpufleet_password | default(omit, true) }}"
  queries: "{{ query('gpufleet.cluster.url_queries') }}"

# Where kubectl runs, unless a role's setting names a host.
_gpufleet_kubectl_host: "{{ groups.kube_control_plane | default([inventory_hostname], true) | first }}"

# What follows from the kind of run. plugins/plugin_utils/_core/modes.py lists the kinds.
_gpufleet_is:
  offline: "{{ _gpufleet_run | default('') == 'audit' }}"
  # Maintenance asks the repositories: nobody knows beforehand what the site's tasks will leave to do.
  staged: "{{ _gpufleet_run | default('') == 'upgrade_forward' and not _upgrade_is_maintenance }}"

# In check mode this means that a real run would have a working driver by now.
_gpufleet_no_reboot_pending: "{{ _reboot_outcome.findings | default(none) == [] }}"
