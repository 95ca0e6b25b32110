---
- name: Record why the maintenance has failed
  gpufleet.cluster.maintenance_journal:
    step: failed
    run: "{{ _upgrade_run }}"
    reason: "{{ _upgrade_cause }}"

- name: Give the schedulers the reason
  ansible.builtin.import_role:
    name: gpufleet.cluster.drain
  vars:
    _drain_state: drained
    _drain_reason: "failed: {{ _upgrade_cause }}"
    _drain_relabel: true
    _drain_waits: false
