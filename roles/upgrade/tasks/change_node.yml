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
