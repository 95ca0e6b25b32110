---
# Writes the lock file on the controller, and changes no node.
- name: Look at the inventory
  ansible.builtin.import_playbook: plays/hosts.yml
  vars:
    _gpufleet_groups: [gpu_nodes, subnet_managers, nfs_servers]

- name: Lock
  hosts: ~^(gpu_nodes|subnet_managers|nfs_servers)$
  become: true
  gather_facts: false
  strategy: linear
  tasks:
    - name: Make the plan
      ansible.builtin.import_role:
        name: gpufleet.cluster.gpufleet
      vars:
        _gpufleet_refuse: false
        _gpufleet_locks: true

    - name: Resolve
      ansible.builtin.import_tasks: tasks/resolve.yml

    - name: Write the lock file  # noqa: run-once[task]
      gpufleet.cluster.lock_file:
      run_once: true
