---
# The quick test of one node that is drained and has just been verified. It waits for no other node: its peers are its
# own GPUs and the stored results. It neither holds nor returns the node, and leaves no record on it.
- name: Load the GPUs
  ansible.builtin.import_tasks: load.yml

- name: See whether to test the node again
  gpufleet.cluster.acceptance_comparison:
    alone: true
  register: _acceptance_suspects_outcome

- name: Load them again
  ansible.builtin.import_tasks: retest.yml

- name: Compare the GPUs
  gpufleet.cluster.acceptance_comparison:
    alone: true
    final: true
  register: _acceptance_comparison_outcome

- name: Give the node its findings
  gpufleet.cluster.acceptance_findings:
  register: _acceptance_findings_outcome
