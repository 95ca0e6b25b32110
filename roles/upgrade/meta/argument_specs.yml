---
argument_specs:
  main:
    short_description: Move drained nodes to a new driver, kernel or OFED, and roll back those that fail
    description:
      - One canary, then batches. Each node is drained, changed, rebooted, and must be as healthy as it was before.
      - Its tags in C(site.yml) are C(driver_upgrade), C(kernel_upgrade) and C(ofed_upgrade). It needs the linear strategy.
    examples: |
      - hosts: gpu_nodes
        become: true
        gather_facts: false
        strategy: linear
        vars:
          nvidia_driver_version: "580.196.07"
          upgrade_batch_size: 4
        roles: [gpufleet.cluster.upgrade]
    options:
      upgrade_canary:
        type: str
        description: The node that goes first, which must be healthy. Unset, a healthy one that serves no other node.
      upgrade_batch_size:
        type: raw
        default: 10%
        description:
          - How many nodes are upgraded at once after the canary, as a number or as a percentage of the nodes to upgrade. It
            is at least one.
      upgrade_max_failures:
        type: raw
        default: 0
        description: How many nodes may fail or be unreachable, as a number or a percentage. One more stops the rollout.
      upgrade_kernel:
        type: str
        description: The kernel for C(kernel_upgrade), as C(uname -r) prints it. Unset, the one that an update would bring.
      upgrade_needs_way_back:
        type: bool
        default: true
        description:
          - Whether to refuse an upgrade that could not be rolled back, because no copy of the old packages is available.
      upgrade_resume_after_rollback:
        type: bool
        default: false
        description: Whether a node that was rolled back and has passed its checks returns to service.
      upgrade_take_over:
        type: bool
        default: false
        description:
          - Whether to continue an upgrade or a maintenance that a run on another controller left unfinished. Set it for one run, once you
            know that the other has ended.
      upgrade_before_drain_tasks:
        type: str
        description:
          - A file of tasks to run on each node before it is drained, in an upgrade, a rollback or maintenance. A relative
            path starts at the folder in which you run Ansible.
      upgrade_before_resume_tasks:
        type: str
        description: A file of tasks to run on each node that has passed, before it returns to service.
