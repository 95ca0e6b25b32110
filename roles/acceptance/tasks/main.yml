---
- name: Run the acceptance test
  vars:
    _gpufleet_run: acceptance
  # A node that is down or breaks stays in the play, so that there is a report even if all do. The summary fails it.
  ignore_unreachable: true
  ignore_errors: true  # noqa: ignore-errors
  block:
    - name: Make the plan
      ansible.builtin.import_role:
        name: gpufleet.cluster.gpufleet
        rolespec_validate: false

    - name: Verify
      ansible.builtin.import_role:
        name: gpufleet.cluster.verify
        tasks_from: passive

    - name: Hold the idle nodes
      ansible.builtin.import_tasks: hold.yml

    - name: Test them
      ansible.builtin.include_tasks: fleet.yml
      when: _acceptance_hold_outcome.is_held | default(false)

    - name: Decide which nodes return to service  # noqa: run-once[task]
      gpufleet.cluster.acceptance_verdict:
      run_once: true
      register: _acceptance_verdict_outcome

    - name: Return them, and say why the others stay out
      ansible.builtin.include_tasks: settle.yml
      vars:
        _acceptance_settlement: "{{ _acceptance_verdict_outcome.by_host[inventory_hostname] }}"
      when: inventory_hostname in _acceptance_verdict_outcome.by_host | default({})

    - name: Summarise
      ansible.builtin.import_role:
        name: gpufleet.cluster.verify
        tasks_from: summary
