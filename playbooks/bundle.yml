---
# Collects a support bundle of each node, on the controller. It changes no node, and is safe under load.
- name: Look at the inventory
  ansible.builtin.import_playbook: plays/hosts.yml
  vars:
    _hosts_playbook: bundle

- name: Collect support bundles
  hosts: ~^(gpu_nodes|gpu_clients)$
  become: true
  gather_facts: false
  strategy: linear
  tags: [bundle]
  tasks:
    - name: Collect support bundles
      ansible.builtin.import_role:
        name: gpufleet.cluster.bundle
        # The role checks its setting.
        rolespec_validate: false
