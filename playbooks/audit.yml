---
# verify.yml's passive checks and site.yml's drift, for cron and CI. It asks no repository.
- name: Look at the inventory
  ansible.builtin.import_playbook: plays/hosts.yml
  vars:
    _hosts_playbook: audit

- name: Audit, in check mode, which changes nothing
  hosts: ~^(gpu_nodes|gpu_clients|subnet_managers|nfs_servers)$
  become: true
  gather_facts: false
  tags: [audit]
  # On the play, where it holds for every task. On an import it would be ignored.
  check_mode: true
  # A node that is down or breaks stays in the play, so that there is a report even if all do. The summary fails it.
  ignore_unreachable: true
  ignore_errors: true
  timeout: "{{ verify_task_timeout | default(900) }}"
  vars:
    _gpufleet_run: audit
  tasks:
    - name: Make the plan
      ansible.builtin.import_role:
        name: gpufleet.cluster.gpufleet
        rolespec_validate: false
      tags: [always]

    - name: Verify
      ansible.builtin.import_role:
        name: gpufleet.cluster.verify
        tasks_from: check
      when: _gpufleet_plan.is_gpu_node | default(false) or _gpufleet_plan.is_client | default(false)
      tags: [always, verify]

    - name: Make a dry run of site.yml
      when:
        - _gpufleet_plan.node is defined and not _verify_health_outcome.unreachable | default(false)
        - not _gpufleet_plan.is_as_found | default(false)
      # Otherwise each task would wait for a node that has gone down meanwhile.
      ignore_unreachable: false
      block:
        - name: Look for blockers
          ansible.builtin.import_role:
            name: gpufleet.cluster.preflight
            tasks_from: check
          tags: [always]

        - name: Look for security updates that are held back
          ansible.builtin.import_role:
            name: gpufleet.cluster.package_holds
            tasks_from: updates
            rolespec_validate: false
            public: false
          when: _gpufleet_plan.stack is not none
          tags: [package_holds]

        - name: Look for drift
          ansible.builtin.import_tasks: tasks/converge.yml
          when: _gpufleet_plan.stack is not none

    - name: Summarise
      ansible.builtin.import_role:
        name: gpufleet.cluster.verify
        tasks_from: summary
      tags: [always]
