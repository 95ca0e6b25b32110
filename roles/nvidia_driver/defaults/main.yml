---
# Made by `make docs` from meta/argument_specs.yml. Set these in your inventory.
# They are commented out, since the collection must be able to tell a default from a value that you have set.

# A branch (`580`), a release (`580.178.04`) or a full package version. Unset, the preset's.
# nvidia_driver_version:

# Whether the driver comes from NVIDIA's repository, Ubuntu's archive or Debian's non-free. Unset, the preset's
# source, or what DGX OS has.
# nvidia_driver_source:

# The kind of kernel modules. Unset, the preset's. `auto` is what the GPUs need, and where either will do, open from
# branch 560 on.
# nvidia_driver_kernel_modules:

# If false, the graphics and video libraries are installed too. Unset, true, or what DGX OS has.
# nvidia_driver_compute_only:

# More packages to install, pin, hold and lock with the driver, such as `nvidia-settings`. Each is `NAME`,
# `NAME=VERSION`, or a mapping with `name` and optionally `version` and `state`. Without a version, a part of the
# driver has the driver's release. One that leaves the list is removed, unless it is such a part, which takes the
# state `absent`.
# nvidia_driver_extra_packages:

# Whether to install Ubuntu's prebuilt modules, which Secure Boot accepts, instead of building with DKMS. Unset, what
# the node has, or false.
# nvidia_driver_signed_modules:

# Which of the two builds in Ubuntu's archive to install. Unset, what the node has, or `server`.
# nvidia_driver_ubuntu_variant:

# Options of the kernel module `nvidia`, by name. Those of another module go in a mapping under that module's name. A
# change needs a reboot.
# nvidia_driver_module_options: {}

# Whether to keep nvidia-persistenced enabled and running. False stops it if an earlier run has kept it running, and
# otherwise leaves it as it is.
# nvidia_driver_persistenced: true

# Whether to install and run Fabric Manager, with NVLSM from B200 on. It takes true, false or `auto`, which is true on
# a node with NVSwitches.
# nvidia_driver_fabric_manager: "auto"

# Whether to install IMEX. It takes true, false or `auto`, which is true on GB200 and GB300. IMEX is started once the
# site has written `/etc/nvidia-imex/nodes_config.cfg`.
# nvidia_driver_imex: "auto"

# Fabric Manager's version from branch 620 on, where it is no longer the driver's. Unset, the one that this collection
# knows if that is offered, and otherwise the newest.
# nvidia_driver_fabric_manager_version:

# IMEX's version from branch 620 on. Unset, the one that this collection knows if that is offered, and otherwise the
# newest.
# nvidia_driver_imex_version:

# NVLSM's version. Unset, the one that this collection knows if that is offered, and otherwise the newest.
# nvidia_driver_nvlsm_version:

# Installs the driver from NVIDIA's runfile instead of packages. A mapping with a `url`, which may be a path on the
# node, and a `sha256`. `nvidia_driver_version` must be the runfile's release.
# nvidia_driver_runfile:

# Whether an upgrade may replace a driver that was installed from a runfile. If someone ran that file by hand, give a
# mapping with its `url` and `sha256` instead of true, so that a rollback can install it again.
# nvidia_driver_replace_runfile: false
