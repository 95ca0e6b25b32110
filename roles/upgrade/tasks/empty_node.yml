---
# Before the drain, so that a repository that is down leaves the node in service.
- name: Add the repositories
  ansible.builtin.import_role:
    name: gpufleet.cluster.repositories

- name: Run the hook before the drain
  ansible.builtin.import_tasks: before_drain.yml

# Someone may have lifted that drain by hand. Ours would then be the only one, and lifting it would bring jobs.
- name: Give a node that an acceptance test holds that test's drain
  ansible.builtin.include_role:
    name: gpufleet.cluster.drain
  vars:
    _drain_owner: acceptance
    _drain_state: drained
    _drain_reason: it has not passed
    _drain_relabel: false
    _drain_waits: false
  when: _gpufleet_plan.node.acceptance.hold | default(none) is mapping

- name: Drain
  ansible.builtin.import_role:
    name: gpufleet.cluster.drain
  vars:
    _drain_state: drained
    _drain_reason: in progress
    # An upgrade keeps the reason of an earlier rollback, so that a node which it leaves unchanged stays drained.
    _drain_relabel: "{{ _upgrade_is_maintenance }}"

- name: Check that no other node needs this host
  ansible.builtin.include_tasks: dependents.yml
  when: _upgrade_plan_outcome.is_service_host

- name: Verify the node before it is changed
  ansible.builtin.import_role:
    name: gpufleet.cluster.verify
    tasks_from: check
  when: _gpufleet_plan.is_gpu_node

- name: Take its health as the baseline
  gpufleet.cluster.upgrade_node:
    step: baseline
  register: _upgrade_health
