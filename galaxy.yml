---
namespace: gpufleet
name: cluster
version: 0.1.0
readme: README.md
authors:
  - The gpufleet.cluster maintainers
description: Takes bare GPU servers to a pinned, verified NVIDIA stack, and keeps them there.
license:
  - GPL-3.0-or-later
tags: [infrastructure, linux, nvidia, gpu, cuda, hpc]
repository: https://example.org/gpufleet/cluster
dependencies: {}
build_ignore:
  - .*
  - "*.tar.gz"
  - "*/__pycache__"
  - Makefile
  - context
  - inventories/*.lock.yml
  - mirror
  - mirror.gnupg
  - molecule
  - pyproject.toml
  - reports
  - requirements-dev.txt
  - tests
  - tools
