---
- name: Run the hook before the return
  ansible.builtin.include_tasks: before_resume.yml
  # A node that was left unchanged may never have been emptied.
  when: _upgrade_settings.upgrade_before_resume_tasks is not none and (_upgrade_failures == [] or _upgrade_rolled_back)

- name: Return to service, unless someone else has drained it
  ansible.builtin.import_role:
    name: gpufleet.cluster.drain
  vars:
    _drain_state: resumed
    # A node that an earlier run has rolled back, and that this one has not upgraded, stays drained.
    _drain_reason: "{{ 'in progress' if _upgrade_spares_rolled_back and _upgrade_journal.phase == 'rolled_back' else '' }}"
    _upgrade_spares_rolled_back: "{{ not _upgrade_settings.upgrade_resume_after_rollback and not _upgrade_is_maintenance }}"

- name: Remember whether it is back in service
  ansible.builtin.set_fact:
    _upgrade_resumed: true
    _upgrade_stays_closed: "{{ [_drain_node, _drain_kubernetes] | map(attribute='stays_closed', default='') | select | list }}"
