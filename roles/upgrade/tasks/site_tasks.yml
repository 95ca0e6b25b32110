---
# Runs the site's task file that the setting `_upgrade_setting` names.
- name: Gather the facts that the site's tasks may use
  ansible.builtin.setup:

- name: Run the site's tasks
  block:
    - name: Run {{ _upgrade_setting }}
      ansible.builtin.include_tasks:
        file: "{{ _upgrade_settings[_upgrade_setting] }}"

    # At the end of the play the node would have jobs again.
    - name: Run the handlers that they have notified
      ansible.builtin.meta: flush_handlers
  rescue:
    # The message goes into the report and into the scheduler, where every user can read it.
    - name: Say which of the site's tasks has failed
      ansible.builtin.fail:
        msg: "{{ _upgrade_setting }} failed at '{{ ansible_failed_task.name or ansible_failed_task.action }}': {{ _upgrade_error }}"
      vars:
        _upgrade_error: "{{ 'its output is hidden by no_log' if ansible_failed_task.no_log else ansible_failed_result.msg | default('see its output') }}"
