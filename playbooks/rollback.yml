---
# Restores what each node had before its last upgrade. It needs no repository.
- name: Look at the inventory
  ansible.builtin.import_playbook: plays/hosts.yml
  vars:
    _hosts_playbook: rollback

- name: Roll back
  hosts: ~^(gpu_nodes|gpu_clients|subnet_managers|nfs_servers)$
  become: true
  gather_facts: false
  strategy: linear
  tasks:
    - name: Roll back
      ansible.builtin.include_role:
        name: gpufleet.cluster.upgrade
        tasks_from: rollback
      tags: [always]
