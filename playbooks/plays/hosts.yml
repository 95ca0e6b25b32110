---
# A play on a group that has no hosts succeeds, which would pass for a healthy cluster. So does one with a mistyped tag.
- name: Look at the inventory
  # With localhost, so that this runs even where no inventory could be read. With the groups, since `all` is empty where
  # one could be read only in part.
  hosts: [all, localhost, ~^(gpu_nodes|gpu_clients|subnet_managers|nfs_servers)$]
  gather_facts: false
  tasks:
    - name: Refuse a run that would not do what was meant  # noqa: run-once[task]
      gpufleet.cluster.inventory_check:
        playbook: "{{ _hosts_playbook }}"
      run_once: true
      # It runs under --skip-tags always and --skip-tags tagged too, in order to refuse them.
      tags: "{{ ['untagged'] if 'tagged' in ansible_skip_tags else ansible_run_tags | list if 'always' in ansible_skip_tags else ['always'] }}"
