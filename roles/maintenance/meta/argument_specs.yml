---
argument_specs:
  main:
    short_description: Take drained nodes through the site's own tasks and a reboot
    description:
      - Each node is drained, gets the site's tasks and what C(site.yml) left pending, is rebooted, and must pass the
        health gate. One that fails stays drained.
      - The canary, the batches, the budget and the hooks are set as for the role C(upgrade). It needs the linear strategy.
    examples: |
      - hosts: gpu_nodes
        become: true
        gather_facts: false
        strategy: linear
        vars:
          maintenance_tasks: "{{ playbook_dir }}/firmware.yml"
          maintenance_reboot: true
        roles: [gpufleet.cluster.maintenance]
    options:
      maintenance_tasks:
        type: str
        description:
          - A file of tasks to run on each drained node. A relative path starts at the folder in which you run Ansible.
      maintenance_reboot:
        type: bool
        description:
          - Whether to reboot every node. Unset, only if there are no O(maintenance_tasks). A node that needs a reboot
            gets one in any case.
      maintenance_repeat:
        type: bool
        default: false
        description: Whether to take the nodes again that an unfinished run of the same maintenance has done.
