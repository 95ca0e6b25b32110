---
# Only the held nodes come here.
- name: Note in the report that the test has begun  # noqa: run-once[task]
  gpufleet.cluster.acceptance_verdict:
    ahead: true
  run_once: true
  register: _acceptance_ahead_outcome

- name: Load the GPUs
  ansible.builtin.import_tasks: load.yml

- name: Find the nodes to test again  # noqa: run-once[task]
  gpufleet.cluster.acceptance_comparison:
  run_once: true
  register: _acceptance_suspects_outcome

- name: Load those again
  ansible.builtin.import_tasks: retest.yml

- name: Compare the GPUs  # noqa: run-once[task]
  gpufleet.cluster.acceptance_comparison:
    final: true
  run_once: true
  register: _acceptance_comparison_outcome

- name: Give each node its findings
  gpufleet.cluster.acceptance_findings:
  register: _acceptance_findings_outcome

- name: Run the all-reduces
  ansible.builtin.import_role:
    name: gpufleet.cluster.nccl_test
    tasks_from: libnccl
    rolespec_validate: false

- name: Test the fabric
  ansible.builtin.import_role:
    name: gpufleet.cluster.fabric
    tasks_from: test
    rolespec_validate: false

# Last, so that it finds whatever the load has broken.
- name: Verify
  ansible.builtin.import_role:
    name: gpufleet.cluster.verify
    tasks_from: check
