---
# No node has a result yet. Stored results that cannot be read must stop the run now, and not after hours of load.
- name: Read the stored results  # noqa: run-once[task]
  gpufleet.cluster.acceptance_comparison:
  run_once: true
  when: not _acceptance_settings.acceptance_release | default(false)
  register: _acceptance_baselines_outcome

- name: See whether the node is idle
  gpufleet.cluster.acceptance_hold:
    step: survey
  register: _acceptance_survey_outcome

- name: Stop the load of an earlier run
  gpufleet.cluster.gpu_stress:
    state: stopped
    summarised: true
  when: _acceptance_survey_outcome.is_releasing | default(false)
  register: _acceptance_stop_outcome

- name: Keep the faults that it had found
  gpufleet.cluster.acceptance_hold:
    step: cancel
  when: _acceptance_survey_outcome.is_releasing | default(false)
  register: _acceptance_cancel_outcome

- name: See whether Kubernetes has pods on it
  gpufleet.cluster.node_drain:
    part: kubernetes
    owner: acceptance
    name: "{{ _acceptance_kubernetes_node }}"
    kubeconfig: "{{ _acceptance_settings.drain_kubeconfig }}"
  delegate_to: "{{ _acceptance_kubectl_host }}"
  check_mode: true
  changed_when: false
  when: _acceptance_survey_outcome.is_idle | default(false) and _acceptance_has_kubernetes
  register: _acceptance_pods_outcome

- name: Hold the node out of service
  gpufleet.cluster.acceptance_hold:
    step: close
  register: _acceptance_close_outcome

- name: Cordon it in Kubernetes
  gpufleet.cluster.node_drain:
    part: kubernetes
    owner: acceptance
    name: "{{ _acceptance_kubernetes_node }}"
    kubeconfig: "{{ _acceptance_settings.drain_kubeconfig }}"
    reason: "{{ _acceptance_close_outcome.reason }}"
  delegate_to: "{{ _acceptance_kubectl_host }}"
  when: _acceptance_close_outcome.reason is defined and _acceptance_has_kubernetes
  register: _acceptance_cordon_outcome

- name: See whether it is still idle
  gpufleet.cluster.acceptance_hold:
    step: confirm
  register: _acceptance_hold_outcome

- name: Put back a node that is not
  ansible.builtin.include_tasks: settle.yml
  vars:
    _acceptance_settlement: "{{ _acceptance_hold_outcome.settlement }}"
  when: _acceptance_hold_outcome.settlement is defined
