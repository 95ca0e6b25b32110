---
# The roles that upgrade_node.yml and roll_back_node.yml apply, so that a dry run shows all that they would change.
- name: Dry run of the roles
  # A node that is down or breaks stays in the play, so that there is a summary even if all do. The summary fails it.
  ignore_unreachable: true
  ignore_errors: true  # noqa: ignore-errors
  # Work that waits for a job now is done after the drain, so no module warns of it. The plan lists it.
  environment:
    GPUFLEET_BEFORE_DRAIN: "1"
  block:
    - name: Dry run of the drain
      ansible.builtin.include_tasks: dry_run_drain.yml
      when: _upgrade_operation == 'upgrade' or (_upgrade_operation == 'rollback' and _gpufleet_plan.node.upgrade.phase == 'done')

    - name: Dry run of the maintenance's reboot
      ansible.builtin.include_tasks: maintenance_reboot.yml
      when: _upgrade_operation == 'upgrade' and _upgrade_is_maintenance

    - name: Dry run of the upgrade
      ansible.builtin.include_tasks: ../../../playbooks/tasks/converge.yml
      when: _upgrade_operation == 'upgrade'

    - name: Dry run of the rollback
      ansible.builtin.include_tasks: reactivate.yml
      when: _upgrade_operation == 'rollback'
