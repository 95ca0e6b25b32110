---
- name: Survey
  ansible.builtin.import_tasks: ../../reboot/tasks/survey.yml
  vars:
    _reboot_questions: "{{ _uninstall_survey_outcome.questions }}"

- name: Uninstall
  ansible.builtin.import_tasks: node.yml
