---
# A burn-in of the idle nodes, which are held out of their schedulers meanwhile. One that fails stays out.
- name: Look at the inventory
  ansible.builtin.import_playbook: plays/hosts.yml
  vars:
    _hosts_playbook: acceptance

- name: Run the acceptance test
  hosts: gpu_nodes
  become: true
  gather_facts: false
  strategy: linear
  # No tag selects a part of it: a node must not pass on half a test, or be left held.
  tags: [always, acceptance]
  timeout: "{{ verify_task_timeout | default(900) }}"
  tasks:
    - name: Run the acceptance test
      ansible.builtin.import_role:
        name: gpufleet.cluster.acceptance
        # The plan checks every setting.
        rolespec_validate: false
