---
- name: Record the upgrade
  gpufleet.cluster.upgrade_journal:
    step: done
    run: "{{ _upgrade_run }}"
  register: _upgrade_journal
