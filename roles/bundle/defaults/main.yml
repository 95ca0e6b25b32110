---
# Made by `make docs` from meta/argument_specs.yml. Set these in your inventory.
# They are commented out, since the collection must be able to tell a default from a value that you have set.

# The folder on the controller for the bundles. Unset, `bundles` in the report's folder.
# bundle_dir:
