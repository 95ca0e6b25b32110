---
- name: Test the fabric
  vars:
    _gpufleet_run: fabric
  # A node that is down or breaks stays in the play, so that there is a report even if all do. The summary fails it.
  ignore_unreachable: true
  ignore_errors: true  # noqa: ignore-errors
  block:
    - name: Make the plan
      ansible.builtin.import_role:
        name: gpufleet.cluster.gpufleet

    - name: Test
      ansible.builtin.import_tasks: test.yml

    - name: Summarise
      ansible.builtin.import_role:
        name: gpufleet.cluster.verify
        tasks_from: summary
