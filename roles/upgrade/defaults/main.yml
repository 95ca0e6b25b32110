---
# Made by `make docs` from meta/argument_specs.yml. Set these in your inventory.
# They are commented out, since the collection must be able to tell a default from a value that you have set.

# The node that goes first, which must be healthy. Unset, a healthy one that serves no other node.
# upgrade_canary:

# How many nodes are upgraded at once after the canary, as a number or as a percentage of the nodes to upgrade. It is
# at least one.
# upgrade_batch_size: "10%"

# How many nodes may fail or be unreachable, as a number or a percentage. One more stops the rollout.
# upgrade_max_failures: 0

# The kernel for `kernel_upgrade`, as `uname -r` prints it. Unset, the one that an update would bring.
# upgrade_kernel:

# Whether to refuse an upgrade that could not be rolled back, because no copy of the old packages is available.
# upgrade_needs_way_back: true

# Whether a node that was rolled back and has passed its checks returns to service.
# upgrade_resume_after_rollback: false

# Whether to continue an upgrade or a maintenance that a run on another controller left unfinished. Set it for one
# run, once you know that the other has ended.
# upgrade_take_over: false

# A file of tasks to run on each node before it is drained, in an upgrade, a rollback or maintenance. A relative path
# starts at the folder in which you run Ansible.
# upgrade_before_drain_tasks:

# A file of tasks to run on each node that has passed, before it returns to service.
# upgrade_before_resume_tasks:
