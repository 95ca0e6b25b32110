---
# Writes the lock file on the controller, and changes no node.
- name: Look at the inventory
  ansible.builtin.import_playbook: plays/hosts.yml
  vars:
    _gpufleet_groups: [gpu_nodes, subnet_managers, nfs_servers]

- name: Lock
  hosts: ~^(gpu_nodes|subnet_managers|nfs_servers)$
  become: true
  gather_facts: false
  strategy: linear
  tasks:
    - name: Make the plan
      ansible.builtin.import_role:
        name: gpufleet.cluster.gpufleet
      vars:
        _gpufleet_refuse: false
        _gpufleet_locks: true

    - name: Find the kernel that an upgrade is to bring
      gpufleet.cluster.kernel_info:
        release: "{{ _gpufleet_plan.settings.upgrade_kernel }}"
        sources: "{{ _gpufleet_sources }}"
      when: _gpufleet_plan.is_gpu_node and _gpufleet_plan.settings.upgrade_kernel | default(none) is not none
      register: _lock_kernel

    - name: Resolve every package
      gpufleet.cluster.lock_info:
        sets: "{{ _gpufleet_plan.sets.values() | list + [_lock_kernel_set] }}"
        sources: "{{ _gpufleet_sources }}"
      vars:
        _lock_kernel_set: {name: kernel, packages: [], rules: {requires: "{{ _lock_kernel.packages | default([]) }}"}}
      when: _gpufleet_plan.stack is not none
      register: _lock_outcome

    - name: Resolve the Python environments
      ansible.builtin.import_role:
        name: gpufleet.cluster.frameworks
        tasks_from: lock
      vars:
        _gpufleet_planned: true

    - name: Write the lock file  # noqa: run-once[task]
      gpufleet.cluster.lock_file:
      run_once: true
