---
# Writes the lock file on the controller, and changes no node.
- name: Look at the inventory
  ansible.builtin.import_playbook: plays/hosts.yml
  vars:
    _hosts_playbook: lock

- name: Lock
  hosts: ~^(gpu_nodes|gpu_clients|subnet_managers|nfs_servers)$
  become: true
  gather_facts: false
  strategy: linear
  tags: [lock]
  vars:
    _gpufleet_run: lock
  tasks:
    - name: Make the plan
      ansible.builtin.import_role:
        name: gpufleet.cluster.gpufleet

    - name: Resolve
      ansible.builtin.import_tasks: tasks/resolve.yml

    - name: Write the lock file  # noqa: run-once[task]
      gpufleet.cluster.lock_file:
      run_once: true
