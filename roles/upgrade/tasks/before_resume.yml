---
- name: Make sure that a node which an earlier run has left is still drained
  ansible.builtin.include_role:
    name: gpufleet.cluster.drain
  vars:
    _drain_state: drained
    _drain_reason: in progress
    _drain_relabel: false
  when: _upgrade_operation == 'release'

- name: Run upgrade_before_resume_tasks
  ansible.builtin.include_tasks: site_tasks.yml
  vars:
    _upgrade_setting: upgrade_before_resume_tasks
