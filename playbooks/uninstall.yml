---
# Stops managing the nodes that --limit names. With uninstall_packages, it also removes what the collection installed.
- name: Look at the inventory
  ansible.builtin.import_playbook: plays/hosts.yml
  vars:
    _hosts_playbook: uninstall

- name: Uninstall
  hosts: ~^(gpu_nodes|gpu_clients|subnet_managers|nfs_servers)$
  become: true
  gather_facts: false
  strategy: linear
  tags: [always, uninstall]
  tasks:
    - name: Uninstall
      ansible.builtin.import_role:
        name: gpufleet.cluster.uninstall
        # The plan checks its settings.
        rolespec_validate: false
