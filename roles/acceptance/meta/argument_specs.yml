---
argument_specs:
  main:
    short_description: Load idle nodes, and find the GPUs that are slow or compute wrong
    description:
      - Holds each idle node out of its schedulers, loads all its GPUs at once, and compares them with like GPUs. An
        all-reduce and the fabric test follow. A node that passes returns to service, and one that fails stays out.
    examples: |
      - hosts: gpu_nodes
        become: true
        gather_facts: false
        vars:
          acceptance_level: standard
        roles: [gpufleet.cluster.acceptance]
    options:
      acceptance_level:
        type: str
        choices: [quick, standard, long]
        default: quick
        description: How long the test takes. V(quick) is about two minutes, V(standard) half an hour and V(long) four hours.
      acceptance_duration:
        type: int
        description: Seconds of load, in place of the level's. Only results of the same duration are compared.
      acceptance_library_folder:
        type: str
        description: The folder with C(libcublasLt.so.N), for nodes without a CUDA toolkit, such as that of a Python environment.
      acceptance_release:
        type: bool
        default: false
        description:
          - Whether to end the test that an earlier run has left unfinished, and return its nodes to service. No test is
            run. A node with a failure that is not waived stays out.
      acceptance_before_resume:
        type: bool
        default: false
        description: Whether C(resume.yml) loads a node at the level V(quick) before it returns the node.
      acceptance_in_gate:
        type: bool
        default: false
        description: Whether the health gate of an upgrade or of maintenance loads each node at the level V(quick).
