---
- name: Export the folders
  gpufleet.cluster.nfs_exports:
    exports: "{{ [] if _gpufleet_plan.nfs.is_retiring else _gpufleet_plan.settings.nfs_server_exports }}"
    before_survey: "{{ not _nfs_server_is_surveyed }}"
    work_elsewhere: "{{ _nfs_server_clients_outcome.work_elsewhere if _nfs_server_is_surveyed else [] }}"
    caller: "{{ _gpufleet_plan.caller }}"
    ignored_work: "{{ _gpufleet_plan.settings.gpufleet_ignored_work }}"
    foreseen: "{{ _nfs_server_packages_outcome.changed | default(false) }}"
    summarised: true
  module_defaults:
    gpufleet.cluster.nfs_exports: "{{ _gpufleet_plan.options.nfs_exports }}"
  when:
    - _nfs_server_applies or _gpufleet_plan.nfs.is_retiring
    - _gpufleet_plan.nfs.has_exports
  register: _nfs_server_exports_outcome
