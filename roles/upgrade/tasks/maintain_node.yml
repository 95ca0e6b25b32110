---
- name: Download
  ansible.builtin.include_tasks: download.yml
  when: _upgrade_work.moves_packages

- name: Drain the node, and take its baseline
  ansible.builtin.import_tasks: empty_node.yml

- name: Record the start of the maintenance
  gpufleet.cluster.maintenance_journal:
    step: begin
    run: "{{ _upgrade_run }}"
    planned: "{{ _upgrade_work }}"
    baseline: "{{ _upgrade_health.baseline }}"
  register: _upgrade_maintenance

- name: Keep the node drained until it has passed the gate
  ansible.builtin.set_fact:
    _upgrade_is_held: true

- name: Run maintenance_tasks
  ansible.builtin.include_tasks: site_tasks.yml
  vars:
    _upgrade_setting: maintenance_tasks
  when: _upgrade_work.tasks != '' and not _upgrade_maintenance.is_past_tasks

# The tasks may have installed a kernel, rebooted the node, or set maintenance_reboot.
- name: Read the node again
  gpufleet.cluster.stack_plan:
    swaps: true
    workloads: true
  register: _upgrade_new_plan

- name: Stop if the node's stack can no longer work
  ansible.builtin.fail:
    msg: "{{ _upgrade_blocker.subject }}: {{ _upgrade_blocker.found }}. {{ _upgrade_blocker.remedy }}"
  vars:
    _upgrade_blocker: "{{ _upgrade_new_plan.findings | selectattr('status', 'eq', 'fail') | first | default(none) }}"
  when: _upgrade_blocker is mapping

- name: Go on with the new plan  # noqa: var-naming[no-role-prefix]
  ansible.builtin.set_fact:
    _gpufleet_plan: "{{ _upgrade_new_plan }}"

- name: Ask for the reboot
  ansible.builtin.import_tasks: maintenance_reboot.yml

# After the site's tasks, so that a rollback leaves their work alone.
- name: Begin the journal
  ansible.builtin.include_tasks: begin_journal.yml
  when: _upgrade_work.moves_packages

- name: Change and verify the node
  ansible.builtin.import_tasks: change_node.yml

- name: Compare the node's health with that before the maintenance
  gpufleet.cluster.upgrade_node:
    step: maintenance_gate
    journal: "{{ _upgrade_maintenance }}"
  register: _upgrade_gate

- name: End the journal
  ansible.builtin.include_tasks: end_journal.yml
  when: _upgrade_work.moves_packages

- name: Record that the node has passed
  gpufleet.cluster.maintenance_journal:
    step: done
    run: "{{ _upgrade_run }}"

- name: Let the node return
  ansible.builtin.set_fact:
    _upgrade_is_held: false
