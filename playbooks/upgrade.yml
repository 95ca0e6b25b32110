---
# The driver, or what the tags driver_upgrade, kernel_upgrade and ofed_upgrade name. With --check, only the plan.
- name: Look at the inventory
  ansible.builtin.import_playbook: plays/hosts.yml
  vars:
    _hosts_playbook: upgrade

- name: Upgrade
  hosts: ~^(gpu_nodes|gpu_clients|subnet_managers|nfs_servers)$
  become: true
  gather_facts: false
  strategy: linear
  tasks:
    - name: Upgrade
      ansible.builtin.include_role:
        name: gpufleet.cluster.upgrade
      tags: [always]
