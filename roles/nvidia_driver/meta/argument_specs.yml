---
argument_specs:
  main:
    short_description: Install, hold and activate the NVIDIA driver
    description:
      - Installs the driver with Fabric Manager, NVLSM or IMEX where the hardware needs them, loads it and starts its services.
      - It never swaps a loaded driver, and reports such a change as pending.
    examples: |
      - hosts: gpu_nodes
        become: true
        gather_facts: false
        vars:
          nvidia_driver_version: "580.178.04"
        roles: [gpufleet.cluster.nvidia_driver]
    options:
      nvidia_driver_version:
        type: str
        description: A branch (V(580)), a release (V(580.178.04)) or a full package version. Unset, the preset's.
      nvidia_driver_source:
        type: str
        choices: [nvidia, ubuntu, debian]
        description:
          - Whether the driver comes from NVIDIA's repository, Ubuntu's archive or Debian's non-free. Unset, the preset's
            source, or what DGX OS has.
      nvidia_driver_kernel_modules:
        type: str
        choices: [auto, open, proprietary]
        description:
          - The kind of kernel modules. Unset, the preset's. V(auto) is what the GPUs need, and where either will do, open
            from branch 560 on.
      nvidia_driver_compute_only:
        type: bool
        description: If false, the graphics and video libraries are installed too. Unset, true, or what DGX OS has.
      nvidia_driver_extra_packages:
        type: list
        elements: raw
        description:
          - More packages to install, pin, hold and lock with the driver, such as V(nvidia-settings). Each is C(NAME),
            C(NAME=VERSION), or a mapping with C(name) and optionally C(version) and C(state).
          - Without a version, a part of the driver has the driver's release. One that leaves the list is removed, unless it
            is such a part, which takes the state V(absent).
      nvidia_driver_signed_modules:
        type: bool
        description:
          - Whether to install Ubuntu's prebuilt modules, which Secure Boot accepts, instead of building with DKMS. Unset,
            what the node has, or false.
      nvidia_driver_ubuntu_variant:
        type: str
        choices: [server, desktop]
        description: Which of the two builds in Ubuntu's archive to install. Unset, what the node has, or V(server).
      nvidia_driver_module_options:
        type: raw
        default: {}
        description:
          - Options of the kernel module C(nvidia), by name. Those of another module go in a mapping under that module's
            name.
          - A change needs a reboot.
      nvidia_driver_persistenced:
        type: bool
        default: true
        description:
          - Whether to keep nvidia-persistenced enabled and running. False stops it if an earlier run has kept it running, and
            otherwise leaves it as it is.
      nvidia_driver_fabric_manager:
        type: raw
        default: auto
        description:
          - Whether to install and run Fabric Manager, with NVLSM from B200 on. It takes true, false or V(auto), which is
            true on a node with NVSwitches.
      nvidia_driver_imex:
        type: raw
        default: auto
        description:
          - Whether to install IMEX. It takes true, false or V(auto), which is true on GB200 and GB300.
          - IMEX is started once the site has written C(/etc/nvidia-imex/nodes_config.cfg).
      nvidia_driver_fabric_manager_version:
        type: str
        description:
          - Fabric Manager's version from branch 620 on, where it is no longer the driver's. Unset, the one that this
            collection knows if that is offered, and otherwise the newest.
      nvidia_driver_imex_version:
        type: str
        description:
          - IMEX's version from branch 620 on. Unset, the one that this collection knows if that is offered, and otherwise
            the newest.
      nvidia_driver_nvlsm_version:
        type: str
        description: NVLSM's version. Unset, the one that this collection knows if that is offered, and otherwise the newest.
      nvidia_driver_runfile:
        type: raw
        description:
          - Installs the driver from NVIDIA's runfile instead of packages. A mapping with a C(url), which may be a path on
            the node, and a C(sha256). O(nvidia_driver_version) must be the runfile's release.
      nvidia_driver_replace_runfile:
        type: raw
        default: false
        description:
          - Whether an upgrade may replace a driver that was installed from a runfile. If someone ran that file by hand,
            give a mapping with its C(url) and C(sha256) instead of true, so that a rollback can install it again.
