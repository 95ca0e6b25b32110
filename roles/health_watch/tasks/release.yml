---
- name: Find the nodes that have passed  # noqa: run-once[task]
  gpufleet.cluster.fleet_summary:
    quiet: true
  run_once: true
  ignore_errors: false
  register: _health_watch_verdict

- name: Return them to service
  gpufleet.cluster.node_quarantine:
    state: released
    standing: "{{ _health_watch_verdict.standings[inventory_hostname] }}"
  when:
    - inventory_hostname not in _health_watch_verdict.failing
    - _health_watch_query_outcome.is_quarantined | default(false)
  register: _health_watch_release_outcome

- name: Read them again, for the report
  ansible.builtin.include_role:
    name: gpufleet.cluster.verify
    tasks_from: passive
    rolespec_validate: false
    apply:
      tags: [always]
  when: _health_watch_release_outcome.is_released | default(false)
