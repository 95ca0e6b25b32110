---
# Tests the nodes that their watch has put in quarantine, and returns those that pass. It lifts no other drain.
- name: Look at the inventory
  ansible.builtin.import_playbook: plays/hosts.yml
  vars:
    _hosts_playbook: resume

- name: Find the nodes that are in quarantine
  hosts: gpu_nodes
  become: true
  gather_facts: false
  strategy: linear
  tags: [always, resume]
  # A node that is down or breaks stays in the play, so that there is a report even if all do. The summary fails it.
  ignore_unreachable: true
  ignore_errors: true
  timeout: "{{ verify_task_timeout | default(900) }}"
  vars:
    _gpufleet_run: resume
  tasks:
    - name: Make the plan
      ansible.builtin.import_role:
        name: gpufleet.cluster.gpufleet
        rolespec_validate: false

    - name: Find
      ansible.builtin.import_role:
        name: gpufleet.cluster.health_watch
        tasks_from: find

- name: Test them, and return those that pass
  # A group that does not exist would draw a warning.
  hosts: "{{ '_gpufleet_resuming' if '_gpufleet_resuming' in groups else '!all' }}"
  become: true
  gather_facts: false
  strategy: linear
  tags: [always, resume]
  ignore_unreachable: true
  ignore_errors: true
  timeout: "{{ verify_task_timeout | default(900) }}"
  vars:
    _gpufleet_run: resume
  tasks:
    - name: Verify
      ansible.builtin.import_role:
        name: gpufleet.cluster.verify
        tasks_from: check

    - name: Load the GPUs, if the inventory asks for it
      ansible.builtin.include_role:
        name: gpufleet.cluster.acceptance
        tasks_from: node
        rolespec_validate: false
        apply:
          tags: [always]
      when:
        - _gpufleet_plan.settings.acceptance_before_resume | default(false)
        - _health_watch_query_outcome.is_quarantined | default(false)

    - name: Release
      ansible.builtin.import_role:
        name: gpufleet.cluster.health_watch
        tasks_from: release

    - name: Summarise
      ansible.builtin.import_role:
        name: gpufleet.cluster.verify
        tasks_from: summary
