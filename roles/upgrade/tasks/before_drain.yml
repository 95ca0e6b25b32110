---
- name: Run upgrade_before_drain_tasks
  ansible.builtin.include_tasks: site_tasks.yml
  vars:
    _upgrade_setting: upgrade_before_drain_tasks
  when: _upgrade_settings.upgrade_before_drain_tasks is not none
