---
# Made by `make docs` from meta/argument_specs.yml. Set these in your inventory.
# They are commented out, since the collection must be able to tell a default from a value that you have set.

# The preset, which is `580-lts`, `620-lts`, `575`, `volta`, `debian` or a name in `gpufleet_presets`. A component's
# own variable, such as `nvidia_driver_version`, overrides it. Unset, `580-lts`, but `620-lts` on Ubuntu 26.04 and
# Debian 13, and `575` on Ubuntu 20.04.
# gpufleet_stack:

# The site's own presets by name, for `gpufleet_stack` to choose from. A built-in preset cannot be redefined. Each is
# a mapping with any of `base` (the preset to start from), `driver`, `source`, `kernel_modules`, `cuda` (a list),
# `cudnn`, `nccl`, `container_toolkit` and `dcgm`. It needs a `base` or a `driver`.
# gpufleet_presets:

# The machine that each node is expected to be, which is `dgx_a100`, `dgx_h100`, `dgx_h200`, `dgx_b200`, `dgx_b300`,
# `gb200`, `gb300`, `dgx_spark`, `rtx5090x8` or a mapping. Unset, no particular hardware is expected. The mapping
# needs `gpu_count`. It may have `gpu_ids`, `nvswitch` (`pci` or `infiniband`), `rails` (the number of compute cards)
# and `rail_gbps` (the rate of one), each GPU's `gpu_memory_gib`, `nvlinks` and `pcie_width`, the node's physical
# `cpu_cores` and installed `memory_gib`, and the lowest bandwidths that pass, `all_reduce_gbytes_per_s` and
# `pair_all_reduce_gbytes_per_s`. A key that is left out sets no expectation.
# gpufleet_hardware:

# The PCI addresses of GPUs that are neither checked nor counted, such as a display card or a GPU that is passed
# through to a virtual machine.
# gpufleet_ignored_gpus:

# Whether a run may reboot a node that needs it. It does so once, and only if the node is idle and drained.
# gpufleet_allow_reboot: false

# The kinds of activity that do not delay a reboot, a drain, an unmount or a change of an export on this host. GPU
# jobs on the host itself, Slurm and Kubernetes can never be ignored.
# gpufleet_ignored_work: []

# The components that someone else installs, from `nvidia_driver`, `cuda`, `cudnn`, `nccl`, `container_toolkit`,
# `dcgm` and `rdma`. They are verified and checked against the rest of the stack, but never changed. If a version is
# set for one of them, verification expects that version.
# gpufleet_unmanaged:

# If false, factory DGX OS keeps its repositories, kernel, driver and container toolkit, which are only verified. If
# true, they are pinned and held, from DGX OS's own repositories.
# gpufleet_manage_dgx_os: false

# The base URL of a site mirror that has NVIDIA's paths, `cuda/repos/`, `libnvidia-container/`, `doca/` and
# `mlnx_ofed/`.
# gpufleet_mirror:

# For a mirror made by `mirror.yml`, the key fingerprint that it printed. That key is trusted in place of NVIDIA's.
# gpufleet_mirror_fingerprint:

# The path of the lock file on the controller, or `none` to use none. Unset, it is beside the inventory's folder, as
# in `inventories/dgx.lock.yml`.
# gpufleet_lock_file:

# The folder on the controller for `report.html`, `report.json`, `report.xml` and `report.prom`, or `none`. A run with
# `--check` also writes `plan.md` and `plan.json` there. Unset, it is `reports/` and the inventory's name, in the
# current folder.
# gpufleet_report_dir:

# A line for the top of the report, such as the occasion for it.
# gpufleet_report_note:

# Seconds to wait for another package manager to finish.
# gpufleet_dpkg_lock_timeout: 600

# The site's image registry. It replaces the registry in each image's name, and the rest of the name stays.
# gpufleet_registry:

# Set by `adopt.yml`. Until `site.yml` has run on a node, the audit then compares only its versions with the
# inventory.
# gpufleet_adopted: false

# The site's own variables that look like this collection's or like DeepOps'. They are neither read nor reported as
# typos.
# gpufleet_own_variables:
