---
# Made by `make docs` from meta/argument_specs.yml. Set these in your inventory.
# They are commented out, since the collection must be able to tell a default from a value that you have set.

# The images to pull. Each name needs a registry, and a digest or a tag other than `latest`.
# user_containers_images:

# The runtime that pulls the images. Unset, Docker if the node has it, and otherwise Podman.
# user_containers_runtime:

# True installs `/usr/local/bin/gpu-run`, and false or unset removes it. It grants nobody access to Docker.
# user_containers_launcher:
