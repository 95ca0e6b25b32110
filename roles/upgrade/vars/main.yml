---
_upgrade_tags: [driver_upgrade, kernel_upgrade, ofed_upgrade]
_upgrade_is_maintenance: "{{ _upgrade_kinds == ['maintenance'] }}"
_upgrade_settings: "{{ _gpufleet_plan.settings }}"
_upgrade_work: "{{ _upgrade_plan_outcome.maintenance }}"
_upgrade_run: "{{ _upgrade_rollout.run }}"
_upgrade_operation: "{{ _upgrade_plan_outcome.operation }}"
# A run that only finishes a rollback has no failure of its own.
_upgrade_cause: "{{ _upgrade_failures[0].text if _upgrade_failures else _upgrade_journal.reason }}"
