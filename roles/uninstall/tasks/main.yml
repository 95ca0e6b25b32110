---
- name: Uninstall
  vars:
    _gpufleet_run: uninstall
  # A node that is down or breaks stays in the play, so that there is a report even if all do. The summary fails it.
  ignore_unreachable: true
  ignore_errors: true  # noqa: ignore-errors
  block:
    - name: Make the plan
      ansible.builtin.import_role:
        name: gpufleet.cluster.gpufleet
        rolespec_validate: false

    - name: Look for blockers, with a dry run
      gpufleet.cluster.node_uninstall:
        state: query
      when: _gpufleet_plan.node is defined
      register: _uninstall_survey_outcome

    - name: Stop if any node has a blocker  # noqa: run-once[task]
      gpufleet.cluster.fleet_summary:
        gate: true
      run_once: true
      ignore_errors: false

    - name: Uninstall the nodes that no other depends on
      ansible.builtin.include_tasks: node.yml
      when: _uninstall_survey_outcome.turn | default('') == 'with_the_others'

    # One include for each, and not `throttle`: each must ask the others after the one before it has gone.
    - name: Uninstall the subnet managers one at a time
      ansible.builtin.include_tasks: service_host.yml
      loop: ["{{ inventory_hostname }}"]
      loop_control:
        loop_var: _uninstall_host
      when: _uninstall_survey_outcome.turn | default('') == 'as_subnet_manager'

    - name: Uninstall the NFS servers one at a time
      ansible.builtin.include_tasks: service_host.yml
      loop: ["{{ inventory_hostname }}"]
      loop_control:
        loop_var: _uninstall_host
      when: _uninstall_survey_outcome.turn | default('') == 'as_nfs_server'

    - name: Remove the device plugin
      ansible.builtin.include_role:
        name: gpufleet.cluster.k8s_device_plugin
        rolespec_validate: false
      when:
        - _uninstall_removal_outcome.is_done | default(false)
        - _gpufleet_plan.settings.uninstall_packages and _gpufleet_plan.k8s_device_plugin.member is defined

    - name: Unload what has been removed
      ansible.builtin.include_role:
        name: gpufleet.cluster.reboot
        rolespec_validate: false
      when: _uninstall_removal_outcome.reboot_for is defined

    - name: Summarise
      ansible.builtin.import_role:
        name: gpufleet.cluster.verify
        tasks_from: summary
