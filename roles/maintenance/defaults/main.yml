---
# Made by `make docs` from meta/argument_specs.yml. Set these in your inventory.
# They are commented out, since the collection must be able to tell a default from a value that you have set.

# A file of tasks to run on each drained node. A relative path starts at the folder in which you run Ansible.
# maintenance_tasks:

# Whether to reboot every node. Unset, only if there are no `maintenance_tasks`. A node that needs a reboot gets one
# in any case.
# maintenance_reboot:

# Whether to take the nodes again that an unfinished run of the same maintenance has done.
# maintenance_repeat: false
