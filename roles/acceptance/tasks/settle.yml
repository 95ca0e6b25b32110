---
# Kubernetes first: the node's record must say "held" until the last scheduler has taken the node back.
- name: Tell Kubernetes
  gpufleet.cluster.node_drain:
    part: kubernetes
    owner: acceptance
    name: "{{ _acceptance_kubernetes_node }}"
    kubeconfig: "{{ _acceptance_settings.drain_kubeconfig }}"
    state: "{{ _acceptance_settlement.state }}"
    reason: "{{ _acceptance_settlement.reason }}"
    timeout: "{{ 60 if _acceptance_settlement.state == 'resumed' else 0 }}"
  delegate_to: "{{ _acceptance_kubectl_host }}"
  when: _acceptance_has_kubernetes
  register: _acceptance_kubernetes_outcome

- name: Tell Slurm, and keep the result on the node
  gpufleet.cluster.acceptance_hold:
    step: settle
    record: "{{ _acceptance_settlement.record }}"
  register: _acceptance_settle_outcome
