---
- name: Find the NFS servers whose setup is pending  # noqa: run-once[task]
  gpufleet.cluster.fleet_info:
  run_once: true
  register: _nfs_client_fleet_outcome

- name: Mount the shares, now and at boot
  gpufleet.cluster.nfs_mounts:
    mounts: "{{ _gpufleet_plan.nfs.mounts }}"
    own_exports: "{{ _gpufleet_plan.nfs.own_exports }}"
    late_servers: "{{ _nfs_client_fleet_outcome.late_servers }}"
    caller: "{{ _gpufleet_plan.caller }}"
    ignored_work: "{{ _gpufleet_plan.nfs.ignored_work }}"
    foreseen: "{{ _nfs_client_packages_outcome.changed | default(false) }}"
    summarised: true
  module_defaults:
    gpufleet.cluster.nfs_mounts: "{{ _gpufleet_plan.options.nfs_mounts }}"
  when: _gpufleet_plan.nfs.has_mounts
  register: _nfs_client_mounts_outcome
