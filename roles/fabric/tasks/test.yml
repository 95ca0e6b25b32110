---
- name: Find the ports
  gpufleet.cluster.rdma_info:
    perftest: "{{ _gpufleet_plan.settings.fabric_executable }}"
  when: _gpufleet_plan.stack | default(none) is not none
  register: _fabric_ports_outcome

# Once every port has passed, the remaining stages have no rounds.
- name: Test every port, then retest those that have not passed
  ansible.builtin.include_tasks: stage.yml
  loop: [0, 1, 2, 3]
  loop_control:
    loop_var: _fabric_stage

- name: Check the ports' results  # noqa: run-once[task]
  gpufleet.cluster.fabric_verdict:
  run_once: true
  register: _fabric_verdict_outcome

- name: Give each node its findings
  ansible.builtin.set_fact:
    _fabric_findings_outcome:
      findings: "{{ _fabric_verdict_outcome.by_host[inventory_hostname] | default([]) }}"
