---
argument_specs:
  main:
    short_description: Pull pinned images in advance, and install a launcher for users
    description:
      - Off unless asked for. C(gpu-run) starts a GPU container as the calling user, so that NFS permissions hold.
    examples: |
      - hosts: gpu_nodes
        become: true
        gather_facts: false
        vars:
          user_containers_images: ["nvcr.io/nvidia/pytorch:25.10-py3"]
        roles: [gpufleet.cluster.user_containers]
    options:
      user_containers_images:
        type: list
        elements: str
        description: The images to pull. Each name needs a registry, and a digest or a tag other than C(latest).
      user_containers_runtime:
        type: str
        choices: [docker, podman]
        description: The runtime that pulls the images. Unset, Docker if the node has it, and otherwise Podman.
      user_containers_launcher:
        type: bool
        description: True installs C(/usr/local/bin/gpu-run), and false or unset removes it. It grants nobody access to Docker.
