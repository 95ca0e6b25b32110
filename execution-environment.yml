---
# For AWX. Build it with:
#   ansible-galaxy collection build --force && ansible-builder build --tag gpufleet-ee
version: 3

images:
  base_image:
    name: quay.io/centos/centos:stream9

dependencies:
  python_interpreter:
    package_system: python3.12
    python_path: /usr/bin/python3.12
  ansible_core:
    package_pip: ansible-core==2.21.6
  ansible_runner:
    package_pip: ansible-runner
  system:
    - openssh-clients
    - sshpass
    # For the images in a lock file.
    - skopeo
  galaxy:
    collections:
      - name: /build/gpufleet-cluster.tar.gz
        type: file

additional_build_files:
  - src: gpufleet-cluster-0.1.0.tar.gz
    dest: collection

additional_build_steps:
  prepend_galaxy:
    - COPY _build/collection/gpufleet-cluster-0.1.0.tar.gz /build/gpufleet-cluster.tar.gz
  append_final:
    - ENV ANSIBLE_PIPELINING=true
