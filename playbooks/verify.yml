---
# Changes nothing, and is safe under load.
- name: Look at the inventory
  ansible.builtin.import_playbook: plays/hosts.yml
  vars:
    _hosts_playbook: verify

- name: Verify
  hosts: ~^(gpu_nodes|gpu_clients)$
  become: true
  gather_facts: false
  timeout: "{{ verify_task_timeout | default(900) }}"
  tasks:
    - name: Verify
      ansible.builtin.import_role:
        name: gpufleet.cluster.verify
        # The plan checks every setting.
        rolespec_validate: false
      tags: [always, verify]
