---
# Read-only. Facts are not gathered here or anywhere else: a dead NFS mount would hang that for good.
- name: Look at the inventory
  ansible.builtin.import_playbook: plays/hosts.yml
  vars:
    _hosts_playbook: preflight

- name: Preflight
  # As a pattern, since a list would warn of each group that the site does not have.
  hosts: ~^(gpu_nodes|gpu_clients|subnet_managers|nfs_servers)$
  become: true
  gather_facts: false
  roles:
    - role: gpufleet.cluster.preflight
      tags: [always, preflight]
