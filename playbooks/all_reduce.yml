---
# verify.yml, and then an all-reduce across like nodes. It changes nothing, and leaves out nodes that are not idle.
- name: Look at the inventory
  ansible.builtin.import_playbook: plays/hosts.yml
  vars:
    _hosts_playbook: all_reduce

- name: Verify, and run an all-reduce
  hosts: gpu_nodes
  become: true
  gather_facts: false
  strategy: linear
  tags: [all_reduce]
  # A node that is down or breaks stays in the play, so that there is a report even if all do. The summary fails it.
  ignore_unreachable: true
  ignore_errors: true
  timeout: "{{ verify_task_timeout | default(900) }}"
  vars:
    _gpufleet_run: all_reduce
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
      tags: [always]

    - name: Through libnccl
      ansible.builtin.import_role:
        name: gpufleet.cluster.nccl_test
        tasks_from: libnccl
      tags: [nccl_test]

    - name: With nccl-tests
      ansible.builtin.import_role:
        name: gpufleet.cluster.nccl_test
        tasks_from: all_reduce
      tags: [nccl_test]

    - name: With torchrun
      ansible.builtin.import_role:
        name: gpufleet.cluster.frameworks
        tasks_from: all_reduce
      tags: [frameworks]

    - name: Summarise
      ansible.builtin.import_role:
        name: gpufleet.cluster.verify
        tasks_from: summary
      tags: [always]
