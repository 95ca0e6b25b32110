---
# Made by `make docs` from meta/argument_specs.yml. Set these in your inventory.
# They are commented out, since the collection must be able to tell a default from a value that you have set.

# Whether the node watches itself. If false, all of the watch is removed, its history too.
# health_watch_enabled: false

# With `drain`, a fault that would hurt a job also closes the node in Slurm or Kubernetes. No job is ended.
# health_watch_action: "report"

# The share of the GPU nodes that may be in quarantine at once, from 1 to 100. One node always may.
# health_watch_breaker_percent: 50

# The path on each node of a kubeconfig that may list all nodes, and cordon its own. Unset, `drain_kubeconfig` if the
# node has that file, or else an administrator's or the kubelet's.
# health_watch_kubeconfig:

# The folder of node_exporter's textfile collector, into which the watch writes `gpufleet-health.prom`. Unset,
# `/run/gpufleet/health/metrics`.
# health_watch_textfile_dir:
