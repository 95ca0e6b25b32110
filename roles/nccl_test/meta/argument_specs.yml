---
argument_specs:
  main:
    short_description: Run an all-reduce on each idle node, and across nodes of the same kind
    description:
      - It needs only libnccl, and regroups the nodes until a faulty one is named. A node that a scheduler knows must be
        drained.
      - With C(nccl_test_executable) it also runs nccl-tests, whose test of one node is then among verification's active
        checks.
    examples: |
      - hosts: gpu_nodes
        become: true
        gather_facts: false
        roles: [gpufleet.cluster.nccl_test]
    options:
      nccl_test_executable:
        type: str
        description: The path of C(all_reduce_perf), the same on every node. Setting it turns nccl-tests on.
      nccl_test_min_bandwidth:
        type: raw
        description:
          - The lowest bus bandwidth that passes within one node, in GB/s, or 0 for no limit. Unset, that of
            C(gpufleet_hardware).
      nccl_test_min_team_bandwidth:
        type: raw
        description:
          - The lowest bus bandwidth that passes across several nodes, in GB/s, or 0 for no limit. Unset, that of
            C(gpufleet_hardware).
      nccl_test_max_mib:
        type: int
        default: 8192
        description: The largest message of nccl-tests, in MiB. Below 1024, the bandwidths in C(gpufleet_hardware) are not required.
      nccl_test_timeout:
        type: int
        default: 600
        description: Seconds for each run of nccl-tests.
      nccl_test_round_timeout:
        type: int
        default: 120
        description: Seconds for one round of all-reduces through libnccl, once all nodes have started theirs.
      nccl_test_mpirun:
        type: raw
        default: [mpirun]
        description: Open MPI's launcher, with any options of the site's.
      nccl_test_user:
        type: str
        default: root
        description:
          - The user who runs the launcher on the first node. That user must be able to log in from there to the others.
