---
- name: Run the hook before the drain
  ansible.builtin.import_tasks: before_drain.yml
  when: _upgrade_journal.phase == 'done'

- name: Drain
  block:
    - name: Drain, with the rollback as the reason
      ansible.builtin.import_role:
        name: gpufleet.cluster.drain
      vars:
        _drain_state: drained
        _drain_reason: "{{ 'rolled back: ' ~ _upgrade_journal.reason if _upgrade_journal.reason else 'rolled back on request' }}"
        _drain_relabel: true
  rescue:
    # The failed upgrade may have cut the node off from its scheduler. Each step below still refuses to run under a job.
    - name: Stop, unless the upgrade has drained the node already
      ansible.builtin.fail:
        msg: "{{ ansible_failed_result.msg }}"
      when: _upgrade_journal.phase == 'done'

- name: Check that no other node needs this host
  ansible.builtin.include_tasks: dependents.yml
  when: _upgrade_plan_outcome.is_service_host and _upgrade_journal.phase == 'done'

- name: Record the start of the rollback
  gpufleet.cluster.upgrade_journal:
    step: going_back
    run: "{{ _upgrade_run }}"
  register: _upgrade_journal

- name: Change the drained node
  vars:
    _gpufleet_run: upgrade_back
  block:
    # Under a new kernel this only selects the old one, since DKMS would build the old driver for the new kernel.
    - name: Restore the old packages
      gpufleet.cluster.upgrade_packages:
        step: restore
        follow_ofed: "{{ _gpufleet_plan.rdma.loads_peermem }}"
        module_dir: "{{ _gpufleet_plan.cuda.module_dir | default(omit, true) }}"
        lock_timeout: "{{ _upgrade_settings.gpufleet_dpkg_lock_timeout }}"
      register: _upgrade_restore_outcome

    - name: Reboot
      ansible.builtin.import_role:
        name: gpufleet.cluster.reboot

    - name: Restore what had to wait for the old kernel
      gpufleet.cluster.upgrade_packages:
        step: restore
        follow_ofed: "{{ _gpufleet_plan.rdma.loads_peermem }}"
        module_dir: "{{ _gpufleet_plan.cuda.module_dir | default(omit, true) }}"
        lock_timeout: "{{ _upgrade_settings.gpufleet_dpkg_lock_timeout }}"
      register: _upgrade_cleanup_outcome

    - name: Reboot again
      ansible.builtin.import_role:
        name: gpufleet.cluster.reboot

    - name: Activate the restored packages
      ansible.builtin.import_tasks: reactivate.yml

    - name: Verify
      ansible.builtin.import_role:
        name: gpufleet.cluster.verify
        tasks_from: check
      when: _gpufleet_plan.is_gpu_node

- name: Compare the node's health with that before the upgrade
  gpufleet.cluster.upgrade_node:
    step: rollback_gate
    journal: "{{ _upgrade_journal }}"
  register: _upgrade_rollback_gate

- name: Record the rollback
  gpufleet.cluster.upgrade_journal:
    step: rolled_back
    run: "{{ _upgrade_run }}"
  register: _upgrade_journal

- name: Remember the rollback
  ansible.builtin.set_fact:
    _upgrade_rolled_back: true
