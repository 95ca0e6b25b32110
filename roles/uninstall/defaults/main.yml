---
# Made by `make docs` from meta/argument_specs.yml. Set these in your inventory.
# They are commented out, since the collection must be able to tell a default from a value that you have set.

# Whether to remove the packages that the collection has installed too, with their settings, mounts and exports. The
# node must be idle and drained, and no other node may depend on it.
# uninstall_packages: false

# Lets `uninstall.yml` run without `--limit`. Give it with `-e`, and keep it out of the inventory.
# uninstall_all_nodes: false
