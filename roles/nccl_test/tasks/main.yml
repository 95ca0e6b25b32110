---
- name: Test through libnccl
  ansible.builtin.import_tasks: libnccl.yml

- name: Test each node
  ansible.builtin.import_tasks: check.yml

- name: Test the teams
  ansible.builtin.import_tasks: all_reduce.yml

- name: Report the findings
  ansible.builtin.import_tasks: ../../needs_plan/tasks/verdict.yml
