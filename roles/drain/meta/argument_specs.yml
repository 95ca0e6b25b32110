---
argument_specs:
  main:
    short_description: Take a node out of service without ending a job, or put it back
    description:
      - Stops new work for the node in Slurm and Kubernetes, then waits for its jobs, its pods, its users and its containers. At the
        deadline it fails and names them. A drain that someone else made is never lifted.
    examples: |
      - hosts: gpu_nodes
        become: true
        gather_facts: false
        vars:
          drain_reason: The riser is being replaced.
        roles: [gpufleet.cluster.drain]
    options:
      drain_state:
        type: str
        choices: [drained, resumed]
        default: drained
        description: Whether to take the node out of service or put it back. An upgrade does not use this.
      drain_reason:
        type: str
        default: maintenance
        description: The reason that the scheduler shows for the drained node. An upgrade does not use this.
      drain_timeout:
        type: int
        default: 14400
        description: Seconds to wait for a node to empty.
      drain_kill:
        type: bool
        default: false
        description:
          - Whether, after O(drain_timeout), to cancel the node's Slurm jobs, evict all its pods and send SIGTERM to its GPU
            processes. Login sessions are never ended.
      drain_schedulers:
        type: list
        elements: str
        choices: [auto, slurm, kubernetes, none]
        default: [auto]
        description: The schedulers to drain the node in. V(auto) takes those whose daemon runs or is enabled on the node, or ran when it was drained.
      drain_slurm_node:
        type: str
        description: The node's name in Slurm, if neither C(slurmd -N) nor C(scontrol show aliases) gives it. A reboot uses it too.
      drain_kubernetes_node:
        type: str
        description: The node's name in Kubernetes, if the kubelet's certificate, its flags and the host name do not give it. A reboot uses it too.
      drain_kubernetes_host:
        type: str
        description:
          - The host on which kubectl runs. Unset, the first host of the group C(kube_control_plane), or without that group
            the node itself.
      drain_kubeconfig:
        type: str
        description:
          - The path of the kubeconfig on that host. Unset, that of kubeadm, k3s, RKE2, MicroK8s, k0s or the kubelet,
            whichever exists.
