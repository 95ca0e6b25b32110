---
# Each branch is an include: a skipped task would overwrite what the same task has registered in another branch.
# The conditions stand on the includes: on a block, they would be evaluated again for each task inside.
- name: Claim the node
  block:
    - name: Claim the node for this run
      gpufleet.cluster.upgrade_journal:
        step: claim
        run: "{{ _upgrade_run }}"
        seen: "{{ _gpufleet_plan.node.upgrade }}"
      register: _upgrade_journal

    - name: Remember the claim
      ansible.builtin.set_fact:
        _upgrade_claimed: true
        _upgrade_is_held: "{{ _upgrade_is_maintenance and _gpufleet_plan.node.upgrade.maintenance.phase in ['begun', 'failed'] }}"
  rescue:
    - name: Record the failure
      ansible.builtin.include_tasks: record_failure.yml
      vars:
        _upgrade_stage: claim

- name: Upgrade
  block:
    - name: Upgrade or maintain the node
      ansible.builtin.include_tasks: "{{ 'maintain_node.yml' if _upgrade_is_maintenance else 'upgrade_node.yml' }}"
      when: _upgrade_claimed and _upgrade_operation == 'upgrade'
  rescue:
    - name: Record the failure
      ansible.builtin.include_tasks: record_failure.yml
      vars:
        _upgrade_stage: upgrade

- name: Roll back
  block:
    - name: Roll the node back
      ansible.builtin.include_tasks: roll_back_node.yml
      when: _upgrade_claimed and (_upgrade_operation == 'rollback' or _upgrade_journal.phase | default('') == 'going_back')
  rescue:
    - name: Record the failure
      ansible.builtin.include_tasks: record_failure.yml
      vars:
        _upgrade_stage: rollback

- name: Keep a node drained whose maintenance has failed
  block:
    - name: Say why
      ansible.builtin.include_tasks: hold_node.yml
      when: _upgrade_is_held
  rescue:
    - name: Record the failure
      ansible.builtin.include_tasks: record_failure.yml
      vars:
        _upgrade_stage: hold

- name: Return to service
  block:
    - name: Resume
      ansible.builtin.include_tasks: resume.yml
      when:
        - _upgrade_claimed and not _upgrade_is_held
        - _upgrade_journal.phase | default('stuck') in ['', 'done', 'rolled_back']
        - not _upgrade_rolled_back or (_upgrade_settings.upgrade_resume_after_rollback and _upgrade_rollback_gate.findings == [])
  rescue:
    - name: Record the failure
      ansible.builtin.include_tasks: record_failure.yml
      vars:
        _upgrade_stage: resume

# A node that has passed and is not back in service keeps its claim. That makes the next run return it.
- name: Release the node
  gpufleet.cluster.upgrade_journal:
    step: release
    run: "{{ _upgrade_run }}"
  when: _upgrade_claimed and _upgrade_failures | map(attribute='stage') | list != ['resume']
  ignore_errors: true
  ignore_unreachable: true
  register: _upgrade_released
