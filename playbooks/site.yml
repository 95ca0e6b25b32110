---
- name: Look at the inventory
  ansible.builtin.import_playbook: plays/hosts.yml
  vars:
    _hosts_playbook: site

- name: Install, reboot, activate and verify
  hosts: ~^(gpu_nodes|gpu_clients|subnet_managers|nfs_servers)$
  become: true
  gather_facts: false
  strategy: linear
  tags: [site]
  vars:
    _gpufleet_run: site
    _site_is_upgrade: "{{ ansible_run_tags | intersect(['driver_upgrade', 'kernel_upgrade', 'ofed_upgrade']) != [] }}"
  tasks:
    # It needs the condition because `--tags never` selects it too. The role refuses any other tag.
    - name: Upgrade
      ansible.builtin.include_role:
        name: gpufleet.cluster.upgrade
      when: _site_is_upgrade
      tags: [never, driver_upgrade, kernel_upgrade, ofed_upgrade]

    - name: Preflight
      ansible.builtin.import_role:
        name: gpufleet.cluster.preflight
        tasks_from: gate
      when: not _site_is_upgrade
      tags: [always, preflight]

    - name: Converge and verify
      when: not _site_is_upgrade
      block:
        - name: Run in one round trip the steps that have nothing to change
          gpufleet.cluster.converged_steps:
          register: _gpufleet_converged
          tags: [always]

        - name: Converge
          ansible.builtin.import_tasks: tasks/converge.yml

        - name: Verify
          ansible.builtin.import_role:
            name: gpufleet.cluster.verify
            tasks_from: check
          when: _gpufleet_plan.is_gpu_node or _gpufleet_plan.is_client
          tags: [verify]
      # A node that breaks stays in the play, so that there is a summary even if all do. The summary fails it.
      rescue:
        - name: Note the error
          ansible.builtin.set_fact:
            _site_error_outcome: {failed: true, msg: "{{ ansible_failed_result.msg | default('') }}"}
          tags: [always]

    - name: Summarise
      ansible.builtin.import_role:
        name: gpufleet.cluster.verify
        tasks_from: summary
      when: not _site_is_upgrade
      tags: [always]
