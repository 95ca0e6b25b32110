---
- name: Refuse tags that would leave a step out  # noqa: run-once[task]
  ansible.builtin.fail:
    msg: >-
      An upgrade, a rollback or maintenance cannot run in part.
      Remove --skip-tags, and all tags but {{ _upgrade_tags | join(', ') }}.
  when: >-
    ansible_skip_tags | length > 0
    or (ansible_run_tags | list != ['all'] and ansible_run_tags | difference(_upgrade_tags + ['upgrade', 'rollback', 'maintain']) != [])
  run_once: true

- name: Forget an earlier rollout of this playbook
  ansible.builtin.set_fact:
    _upgrade_claimed: false
    _upgrade_is_held: false
    _upgrade_failures: []
    _upgrade_released: {}
    _upgrade_rolled_back: false
    _upgrade_resumed: false
    _upgrade_stays_closed: []
    _upgrade_gate: {}
    _upgrade_rollback_gate: {}
    _upgrade_kernel_choice_outcome: {}
    _upgrade_plan_outcome: {}
    _upgrade_refusal_outcome: {}
    _upgrade_reboot_request_outcome: {}
    _upgrade_restore_outcome: {}

- name: Plan, then change the nodes batch by batch
  vars:
    _gpufleet_run: upgrade
    _drain_owner: "{{ 'maintenance' if _upgrade_is_maintenance else 'upgrade' }}"  # noqa: var-naming[no-role-prefix]
  block:
    - name: Plan for each node
      # A node that is down or breaks stays in the play, so that there is a report even if all do. The plan counts it as failed.
      ignore_unreachable: true
      ignore_errors: true  # noqa: ignore-errors
      block:
        - name: Make the plan
          ansible.builtin.import_role:
            name: gpufleet.cluster.gpufleet

        - name: Check the new stack
          ansible.builtin.include_tasks: preflight.yml
          when: _upgrade_kinds | length > 0 and _gpufleet_plan.stack | default(none) is not none

        - name: Plan the node's changes, and check its health
          gpufleet.cluster.upgrade_node:
            step: plan
            kinds: "{{ _upgrade_kinds }}"
            sources: "{{ _gpufleet_sources }}"
          when: _gpufleet_plan.node is defined
          register: _upgrade_plan_outcome

    - name: Plan the rollout  # noqa: run-once[task]
      gpufleet.cluster.upgrade_rollout:
        step: plan
      run_once: true
      register: _upgrade_rollout

    - name: Show what the roles would change
      ansible.builtin.include_tasks: dry_run.yml
      when: _upgrade_rollout.is_dry_run and _upgrade_plan_outcome.operation is defined

    # Not `serial`, which would end the playbook without a summary once a whole batch has failed.
    - name: Run the batches one after another
      ansible.builtin.include_tasks: batch.yml
      loop: "{{ [] if _upgrade_rollout.is_dry_run else _upgrade_rollout.order.batches }}"
      loop_control:
        loop_var: _upgrade_batch

    - name: Summary  # noqa: run-once[task]
      gpufleet.cluster.upgrade_rollout:
        step: summary
      run_once: true
      register: _upgrade_summary

    - name: Record that the maintenance has ended, so that the same command begins a new one
      gpufleet.cluster.maintenance_journal:
        step: ended
        run: "{{ _upgrade_run }}"
      when: _upgrade_is_maintenance and _upgrade_summary.has_ended | default(false)

    - name: Fail the nodes that have not succeeded
      gpufleet.cluster.role_verdict:
        after_summary: true
      when: inventory_hostname in _upgrade_summary.failing
