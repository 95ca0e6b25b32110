---
# Made by `make docs` from meta/argument_specs.yml. Set these in your inventory.
# They are commented out, since the collection must be able to tell a default from a value that you have set.

# Whether to take the node out of service or put it back. An upgrade does not use this.
# drain_state: "drained"

# The reason that the scheduler shows for the drained node. An upgrade does not use this.
# drain_reason: "maintenance"

# Seconds to wait for a node to empty.
# drain_timeout: 14400

# Whether, after `drain_timeout`, to cancel the node's Slurm jobs, evict all its pods and send SIGTERM to its GPU
# processes. Login sessions are never ended.
# drain_kill: false

# The schedulers to drain the node in. `auto` takes those whose daemon runs or is enabled on the node, or ran when it
# was drained.
# drain_schedulers: ["auto"]

# The node's name in Slurm, if neither `slurmd -N` nor `scontrol show aliases` gives it. A reboot uses it too.
# drain_slurm_node:

# The node's name in Kubernetes, if the kubelet's certificate, its flags and the host name do not give it. A reboot
# uses it too.
# drain_kubernetes_node:

# The host on which kubectl runs. Unset, the first host of the group `kube_control_plane`, or without that group the
# node itself.
# drain_kubernetes_host:

# The path of the kubeconfig on that host. Unset, that of kubeadm, k3s, RKE2, MicroK8s, k0s or the kubelet, whichever
# exists.
# drain_kubeconfig:
