---
- name: Note that the site's tasks have run, and ask for a reboot if one is due
  gpufleet.cluster.maintenance_journal:
    step: tasks_done
    run: "{{ _upgrade_run }}"
    planned: "{{ _upgrade_work }}"
    reboot: "{{ _upgrade_settings.maintenance_reboot if _upgrade_settings.maintenance_reboot is not none else _upgrade_work.reboots }}"
  register: _upgrade_reboot_request_outcome
