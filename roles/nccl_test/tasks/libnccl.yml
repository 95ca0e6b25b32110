---
# All-reduces through libnccl, within each idle node and across like nodes, until any faulty node is named.
#
# Import or include it with `tasks_from: libnccl`, in a play with the linear strategy, once the plan is made. A node
# takes part if it has no job, no scheduler could start one, and `_nccl_test_takes_part` is not false for it.
#
# Each node's result is the step `nccl_test_libnccl`: a NodeResult of plugin_utils/_fabric/group_findings.py, with
# `findings` (check nccl.all_reduce), `figures`, and `within_gbytes_per_s`, `pair_gbytes_per_s` and `team_gbytes_per_s`.
# A guilty node has a `fail` of the kind slow, wrong, hang, error, stuck or sockets, and a suspect an `unknown`.
# A node that took no part has no bandwidths, and the step `nccl_test_libnccl_survey` has the findings that say why.
- name: See which nodes are idle, and how each is reached
  gpufleet.cluster.all_reduce_info:
    check: nccl.all_reduce
    ignored_gpus: "{{ _gpufleet_plan.settings.gpufleet_ignored_gpus }}"
    rails: "{{ _gpufleet_plan.settings.fabric_rails }}"
    rail_count: "{{ _gpufleet_plan.settings.gpufleet_hardware.rails | default(omit, true) }}"
    address: "{{ _gpufleet_plan.settings.fabric_address | default(omit, true) }}"
  when:
    - _gpufleet_plan.stack | default(none) is not none
    - _nccl_test_takes_part | default(true)
  register: _nccl_test_libnccl_survey_outcome

- name: Find the like nodes  # noqa: run-once[task]
  gpufleet.cluster.all_reduce_groups:
    step: first
  run_once: true
  register: _nccl_test_groups_outcome

- name: Run the first round
  ansible.builtin.include_tasks: round.yml
  when: _nccl_test_groups_outcome.has_round | default(false)

- name: Give each node its findings
  gpufleet.cluster.all_reduce_round:
    step: result
  register: _nccl_test_libnccl_outcome
