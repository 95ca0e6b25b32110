---
# Drains the nodes in turn, for the site's own tasks, pending work and a reboot. With --check, only the plan.
- name: Look at the inventory
  ansible.builtin.import_playbook: plays/hosts.yml
  vars:
    _hosts_playbook: maintain

- name: Maintain
  hosts: ~^(gpu_nodes|subnet_managers|nfs_servers)$
  become: true
  gather_facts: false
  strategy: linear
  tasks:
    - name: Maintain
      ansible.builtin.include_role:
        name: gpufleet.cluster.maintenance
        # The plan checks every setting.
        rolespec_validate: false
      tags: [always]
