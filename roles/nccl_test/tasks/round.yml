---
# The ranks run in the background, since all nodes of a group must be running at once however few forks there are.
- name: Start the first node of each group, {{ _nccl_test_groups_outcome.title }}
  gpufleet.cluster.all_reduce_round:
    step: lead
  register: _nccl_test_lead_outcome

- name: Start the other nodes
  gpufleet.cluster.all_reduce_round:
    step: join
  register: _nccl_test_join_outcome

- name: Set the round's deadline  # noqa: run-once[task]
  gpufleet.cluster.all_reduce_groups:
    step: started
  run_once: true
  register: _nccl_test_started_outcome

- name: Wait for the sums
  gpufleet.cluster.all_reduce_round:
    step: collect
  timeout: "{{ _gpufleet_plan.settings.nccl_test_round_timeout | default(0) + 600 }}"
  register: _nccl_test_collect_outcome

- name: Regroup the nodes  # noqa: run-once[task]
  gpufleet.cluster.all_reduce_groups:
    step: next
  run_once: true
  register: _nccl_test_groups_outcome

- name: Run the next round
  ansible.builtin.include_tasks: round.yml
  when: _nccl_test_groups_outcome.has_round | default(false)
