---
# site.yml runs every role on every host, and sets _gpufleet_planned. A user's own play has chosen its hosts.
_nfs_server_applies: "{{ _gpufleet_plan.nfs.is_server or not _gpufleet_planned | default(false) }}"
