---
- name: Download
  ansible.builtin.import_tasks: download.yml

- name: Drain the node, and take its baseline
  ansible.builtin.import_tasks: empty_node.yml

- name: Begin the journal
  ansible.builtin.import_tasks: begin_journal.yml

- name: Change and verify the node
  ansible.builtin.import_tasks: change_node.yml

- name: Compare the node's health with the baseline
  gpufleet.cluster.upgrade_node:
    step: gate
    journal: "{{ _upgrade_journal }}"
  register: _upgrade_gate

- name: Remove the kernels that earlier upgrades installed, but for the one to go back to
  gpufleet.cluster.upgrade_packages:
    step: remove_old_kernels
    lock_timeout: "{{ _upgrade_settings.gpufleet_dpkg_lock_timeout }}"
  when: _upgrade_plan_outcome.old_kernels | length > 0

- name: End the journal
  ansible.builtin.import_tasks: end_journal.yml
