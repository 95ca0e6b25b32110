---
gpufleet_hardware: dgx_h100

# Driver 580.178.04, CUDA 13.0.2, cuDNN 9.14.0.64, NCCL 2.28.3 and container toolkit 1.20.1. See docs/stacks.md.
# Ubuntu 26.04 and Debian 13 need 620-lts. For nodes that already have other versions, see docs/existing.md.
gpufleet_stack: 580-lts

# Any component can be overridden:
# nvidia_driver_version: "580.196.07"
# cuda_versions: ["13.0", "12.8"]
# More packages can be pinned and held with a component:
# nvidia_driver_extra_packages: [nvidia-settings]

# One reboot, only where it is needed, and only of a node that is idle and drained.
gpufleet_allow_reboot: true
# dgx01 also serves the others, so its reboot needs this too. It still waits for the jobs that depend on it.
reboot_allow_service_hosts: true

# On factory DGX OS, the repositories, kernel, driver and container toolkit are only verified unless this is true.
gpufleet_manage_dgx_os: false

container_toolkit_install_docker: true

# The distribution's RDMA stack. See docs/rdma.md for DOCA-OFED, and docs/opensm.md for the subnet managers.
rdma_stack: auto
rdma_gpudirect: auto
# For each host:
# rdma_ipoib: {"0000:29:00.0": 10.10.0.1/16}
# opensm_routing_engine: [ftree, updn]

# tuned's profile for a compute node. See docs/tuning.md.
tuning_profile: auto
tuning_transparent_hugepages: madvise
# tuning_acs: disable

# The exports apply to the group nfs_servers, and must admit any gpu_clients too. See docs/nfs.md.
nfs_server_exports:
  - path: /srv/shared
    clients: 192.0.2.0/24
    # An existing folder keeps its owner and mode, and a new one is root's. To let a group write:
    # group: research
    # mode: "2770"
nfs_client_mounts:
  - src: dgx01:/srv/shared
    path: /shared
    nconnect: 8

# /dev/gpu0 to /dev/gpu7, in PCI order. See docs/gpus.md.
gpu_udev_links: true
# Unset, each GPU keeps the limit that it has.
# gpu_settings_power_limit: 600
# gpu_settings_overrides:
#   - gpus: 7
#     mig: {1g.10gb: 7}
