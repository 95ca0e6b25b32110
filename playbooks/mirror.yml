---
# On the nodes only for their variables: none is contacted.
- name: Look at the inventory
  ansible.builtin.import_playbook: plays/hosts.yml
  vars:
    _hosts_playbook: mirror

- name: Export a mirror
  # A GPU node comes first, since the first host's settings say where the mirror goes.
  hosts:
    - "{{ 'gpu_nodes' if 'gpu_nodes' in groups else 'gpu_clients' }}"
    - ~^(gpu_nodes|gpu_clients|subnet_managers|nfs_servers)$
  gather_facts: false
  tags: [mirror]
  roles:
    - role: gpufleet.cluster.mirror
