---
argument_specs:
  main:
    short_description: Stop managing a node
    description:
      - Removes the collection's pins, holds, repositories, watch and records, and leaves a node that works and boots as
        before. With C(uninstall_packages) it also removes what the collection has installed. It never touches the site's
        data.
    examples: |
      - hosts: dgx07
        become: true
        gather_facts: false
        roles: [gpufleet.cluster.uninstall]
    options:
      uninstall_packages:
        type: bool
        default: false
        description:
          - Whether to remove the packages that the collection has installed too, with their settings, mounts and exports.
            The node must be idle and drained, and no other node may depend on it.
      uninstall_all_nodes:
        type: bool
        default: false
        description: Lets C(uninstall.yml) run without C(--limit). Give it with C(-e), and keep it out of the inventory.
