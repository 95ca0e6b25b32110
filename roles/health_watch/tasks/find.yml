---
- name: Ask the node's schedulers whose drain it has
  gpufleet.cluster.node_quarantine:
    state: query
  register: _health_watch_query_outcome

# A node that could not be asked is taken along, so that the summary says why.
- name: Choose the nodes that are in quarantine
  ansible.builtin.group_by:
    key: "{{ '_gpufleet_resuming' if _health_watch_query_outcome.is_quarantined | default(true) else '_gpufleet_not_resuming' }}"
  changed_when: false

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
