---
argument_specs:
  main:
    short_description: Have each node check itself, and quarantine itself when it is sick
    description:
      - Installs C(gpufleet-health), which makes the passive checks of verify.yml each minute, and at once for a fatal line of the
        kernel. It needs no controller, and listens on no port.
      - It takes the expected versions, the profile and the waivers from the inventory, and the node's names in its schedulers from
        the settings of the role C(drain).
    examples: |
      - hosts: gpu_nodes
        become: true
        gather_facts: false
        vars:
          health_watch_enabled: true
          health_watch_action: drain
        roles: [gpufleet.cluster.health_watch]
    options:
      health_watch_enabled:
        type: bool
        default: false
        description: Whether the node watches itself. If false, all of the watch is removed, its history too.
      health_watch_action:
        type: str
        choices: [report, drain]
        default: report
        description: With V(drain), a fault that would hurt a job also closes the node in Slurm or Kubernetes. No job is ended.
      health_watch_breaker_percent:
        type: int
        default: 50
        description: The share of the GPU nodes that may be in quarantine at once, from 1 to 100. One node always may.
      health_watch_kubeconfig:
        type: str
        description:
          - The path on each node of a kubeconfig that may list all nodes, and cordon its own. Unset, C(drain_kubeconfig) if the node
            has that file, or else an administrator's or the kubelet's.
      health_watch_textfile_dir:
        type: str
        description:
          - The folder of node_exporter's textfile collector, into which the watch writes C(gpufleet-health.prom). Unset,
            C(/run/gpufleet/health/metrics).
