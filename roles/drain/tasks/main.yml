---
- name: Drain or resume the node
  module_defaults:
    gpufleet.cluster.node_drain:
      state: "{{ _drain_request.state }}"
      owner: "{{ _drain_request.owner }}"
      reason: "{{ _drain_request.reason }}"
      relabel: "{{ _drain_relabel | default(true) }}"
      ignored_work: "{{ _drain_settings.gpufleet_ignored_work }}"
  block:
    # First and without waiting, so that Slurm starts no job while Kubernetes is being waited for.
    - name: Find the node's schedulers, and tell Slurm
      gpufleet.cluster.node_drain:
        name: "{{ _drain_settings.drain_slurm_node }}"
        schedulers: "{{ _drain_settings.drain_schedulers }}"
      register: _drain_node

    - name: Tell Kubernetes, and wait for it
      gpufleet.cluster.node_drain:
        part: kubernetes
        name: "{{ _drain_settings.drain_kubernetes_node or _drain_node.hostname }}"
        kubeconfig: "{{ _drain_settings.drain_kubeconfig }}"
        timeout: "{{ _drain_request.timeout }}"
        since: "{{ _drain_node.since }}"
        kill: "{{ _drain_settings.drain_kill }}"
      delegate_to: "{{ _drain_host }}"
      when: "'kubernetes' in _drain_node.schedulers"
      register: _drain_kubernetes

    - name: Wait for Slurm, and for other work on the node
      gpufleet.cluster.node_drain:
        relabel: false
        name: "{{ _drain_settings.drain_slurm_node }}"
        schedulers: "{{ _drain_node.schedulers or ['none'] }}"
        timeout: "{{ _drain_request.timeout }}"
        since: "{{ _drain_node.since }}"
        kill: "{{ _drain_settings.drain_kill }}"
      when: _drain_node.blockers | length > 0

    # Included, since a skipped `debug` is printed.
    - name: Say where the node stands
      ansible.builtin.include_tasks: say.yml
      when: _gpufleet_run is not defined and not _drain_node.is_dry_run
