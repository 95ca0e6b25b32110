---
argument_specs:
  main:
    short_description: Collect a support bundle of each node
    description:
      - Writes one C(.tar.gz) for each node on the controller, with the logs, the state and the findings that a vendor asks
        for, and without secrets. It changes no node, and works on one whose GPU hangs.
    examples: |
      - hosts: gpu_nodes
        become: true
        gather_facts: false
        vars:
          bundle_dir: /srv/cases/4711
        roles: [gpufleet.cluster.bundle]
    options:
      bundle_dir:
        type: str
        description: The folder on the controller for the bundles. Unset, C(bundles) in the report's folder.
