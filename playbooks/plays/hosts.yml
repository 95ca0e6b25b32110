---
# A play on a group that has no hosts succeeds, which would pass for a healthy cluster.
- name: Look at the inventory
  # With localhost, so that this runs even where no inventory could be read.
  hosts: all,localhost
  gather_facts: false
  tasks:
    - name: Refuse a run that selects no node  # noqa: run-once[task]
      gpufleet.cluster.inventory_check:
        groups: "{{ _gpufleet_groups }}"
      run_once: true
      tags: [always]
