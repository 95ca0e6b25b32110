---
- name: Ask the node's schedulers whose drain it has
  gpufleet.cluster.node_quarantine:
    state: query
  register: _health_watch_query_outcome

- name: Read who the report has in quarantine  # noqa: run-once[task]
  gpufleet.cluster.fleet_summary:
    quiet: true
  run_once: true
  ignore_errors: false
  register: _health_watch_report

# Also one that could not be asked, so that the summary says why, and one whose quarantine has ended unknown to the report.
- name: Choose the nodes that are in quarantine
  ansible.builtin.group_by:
    key: _gpufleet_resuming
  changed_when: false
  when: _health_watch_query_outcome.is_quarantined | default(true) or inventory_hostname in _health_watch_report.quarantined

- name: Name the drains that are someone else's
  ansible.builtin.debug:
    msg: "The node is not in quarantine, and stays closed: {{ _health_watch_query_outcome.other_drains | join('; ') }}"
  when:
    - not _health_watch_query_outcome.is_quarantined | default(true)
    - _health_watch_query_outcome.other_drains | length > 0

- name: Say that there is nothing to do  # noqa: run-once[task]
  ansible.builtin.debug:
    msg: No node is in quarantine.
  run_once: true
  when: ansible_play_hosts | intersect(groups._gpufleet_resuming | default([])) | length == 0
