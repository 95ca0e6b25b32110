---
# Describes a running cluster in the inventory's group_vars and lock file. It changes no node.
- name: Look at the inventory
  ansible.builtin.import_playbook: plays/hosts.yml
  vars:
    _hosts_playbook: adopt

- name: Adopt
  hosts: ~^(gpu_nodes|gpu_clients|subnet_managers|nfs_servers)$
  become: true
  gather_facts: false
  strategy: linear
  tags: [adopt]
  vars:
    _gpufleet_run: adopt
  tasks:
    - name: Read the nodes
      ansible.builtin.import_role:
        name: gpufleet.cluster.gpufleet

    - name: Write the settings that most nodes share  # noqa: run-once[task]
      gpufleet.cluster.adopted_inventory:
      run_once: true
      register: _adopt_inventory

    - name: Resolve the lock on the most typical node of each kind
      when: inventory_hostname in _adopt_inventory.models
      block:
        - name: Make the plan with those settings
          gpufleet.cluster.stack_plan:
            locks: true
            settings: "{{ _adopt_inventory.models[inventory_hostname] }}"
          register: _gpufleet_plan

        - name: Resolve
          ansible.builtin.import_tasks: tasks/resolve.yml

    - name: Write the lock file  # noqa: run-once[task]
      gpufleet.cluster.lock_file:
      run_once: true
