---
# Included and not imported, since a skipped task would overwrite the registered plan.
# The tag drops the task from a planned play as it is loaded. A condition alone would cost a fork for each host and role.
- name: Make the plan
  ansible.builtin.include_tasks: plan.yml
  when: not _gpufleet_planned | default(false)
  tags: "{{ ['never'] if _gpufleet_planned | default(false) else ['always'] }}"
