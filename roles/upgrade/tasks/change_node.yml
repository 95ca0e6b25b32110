---
- name: Change the drained node
  vars:
    _gpufleet_run: upgrade_forward
  block:
    - name: Add the kernel
      ansible.builtin.include_tasks: kernel.yml
      when: _gpufleet_plan.sets.kernel is defined

    - name: Install, reboot and activate, as site.yml does
      ansible.builtin.import_tasks: ../../../playbooks/tasks/converge.yml

    - name: Hold the kernel that now runs
      ansible.builtin.import_role:
        name: gpufleet.cluster.package_holds

    - name: Verify
      ansible.builtin.import_role:
        name: gpufleet.cluster.verify
        tasks_from: check
      when: _gpufleet_plan.is_gpu_node

    - name: Load the GPUs, if the inventory asks for it
      ansible.builtin.include_role:
        name: gpufleet.cluster.acceptance
        tasks_from: node
        rolespec_validate: false
        apply:
          tags: [always]
      when: _gpufleet_plan.settings.acceptance_in_gate and _gpufleet_plan.is_gpu_node and _gpufleet_plan.node.gpus | length > 0
