---
# Made by `make docs` from meta/argument_specs.yml. Set these in your inventory.
# They are commented out, since the collection must be able to tell a default from a value that you have set.

# The path of `all_reduce_perf`, the same on every node. Setting it turns nccl-tests on.
# nccl_test_executable:

# The lowest bus bandwidth that passes within one node, in GB/s, or 0 for no limit. Unset, that of
# `gpufleet_hardware`.
# nccl_test_min_bandwidth:

# The lowest bus bandwidth that passes across several nodes, in GB/s, or 0 for no limit. Unset, that of
# `gpufleet_hardware`.
# nccl_test_min_team_bandwidth:

# The largest message of nccl-tests, in MiB. Below 1024, the bandwidths in `gpufleet_hardware` are not required.
# nccl_test_max_mib: 8192

# Seconds for each run of nccl-tests.
# nccl_test_timeout: 600

# Seconds for one round of all-reduces through libnccl, once all nodes have started theirs.
# nccl_test_round_timeout: 120

# Open MPI's launcher, with any options of the site's.
# nccl_test_mpirun: ["mpirun"]

# The user who runs the launcher on the first node. That user must be able to log in from there to the others.
# nccl_test_user: "root"
