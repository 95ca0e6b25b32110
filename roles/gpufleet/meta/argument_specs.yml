---
argument_specs:
  main:
    short_description: Read the settings and resolve the stack
    description:
      - Probes the node, checks the variables, and resolves the stack. Every other role depends on it.
    examples: |
      - hosts: gpu_nodes
        become: true
        gather_facts: false
        vars:
          gpufleet_hardware: dgx_h100
          gpufleet_stack: 580-lts
        roles: [gpufleet.cluster.gpufleet]
    options:
      gpufleet_stack:
        type: str
        description:
          - The preset, which is V(580-lts), V(620-lts), V(575), V(volta), V(debian) or a name in O(gpufleet_presets). A
            component's own variable, such as C(nvidia_driver_version), overrides it.
          - Unset, V(580-lts), but V(620-lts) on Ubuntu 26.04 and Debian 13, and V(575) on Ubuntu 20.04.
      gpufleet_presets:
        type: dict
        description:
          - The site's own presets by name, for O(gpufleet_stack) to choose from. A built-in preset cannot be redefined.
          - Each is a mapping with any of C(base) (the preset to start from), C(driver), C(source), C(kernel_modules),
            C(cuda) (a list), C(cudnn), C(nccl), C(container_toolkit) and C(dcgm). It needs a C(base) or a C(driver).
      gpufleet_hardware:
        type: raw
        description:
          - The machine that each node is expected to be, which is V(dgx_a100), V(dgx_h100), V(dgx_h200), V(dgx_b200),
            V(dgx_b300), V(gb200), V(gb300), V(dgx_spark), V(rtx5090x8) or a mapping. Unset, no particular hardware is
            expected.
          - The mapping needs C(gpu_count). It may have C(gpu_ids), C(nvswitch) (V(pci) or V(infiniband)), C(rails) (the
            number of compute cards) and C(rail_gbps) (the rate of one), each GPU's C(gpu_memory_gib), C(nvlinks) and
            C(pcie_width), the node's physical C(cpu_cores) and installed C(memory_gib), and the lowest bandwidths that
            pass, C(all_reduce_gbytes_per_s) and C(pair_all_reduce_gbytes_per_s). A key that is left out sets no
            expectation.
      gpufleet_ignored_gpus:
        type: list
        elements: str
        description:
          - The PCI addresses of GPUs that are neither checked nor counted, such as a display card or a GPU that is passed
            through to a virtual machine.
      gpufleet_allow_reboot:
        type: bool
        default: false
        description: Whether a run may reboot a node that needs it. It does so once, and only if the node is idle and drained.
      gpufleet_ignored_work:
        type: list
        elements: str
        choices: [logins, user_processes, containers, other_schedulers, other_nodes]
        default: []
        description:
          - The kinds of activity that do not delay a reboot, a drain, an unmount or a change of an export on this host.
          - GPU jobs on the host itself, Slurm and Kubernetes can never be ignored.
      gpufleet_unmanaged:
        type: list
        elements: str
        description:
          - The components that someone else installs, from V(nvidia_driver), V(cuda), V(cudnn), V(nccl),
            V(container_toolkit), V(dcgm) and V(rdma). They are verified and checked against the rest of the stack, but
            never changed.
          - If a version is set for one of them, verification expects that version.
      gpufleet_manage_dgx_os:
        type: bool
        default: false
        description:
          - If false, factory DGX OS keeps its repositories, kernel, driver and container toolkit, which are only verified.
          - If true, they are pinned and held, from DGX OS's own repositories.
      gpufleet_mirror:
        type: str
        description: The base URL of a site mirror that has NVIDIA's paths, C(cuda/repos/), C(libnvidia-container/), C(doca/) and C(mlnx_ofed/).
      gpufleet_mirror_fingerprint:
        type: str
        description:
          - For a mirror made by C(mirror.yml), the key fingerprint that it printed. That key is trusted in place of
            NVIDIA's.
      gpufleet_lock_file:
        type: path
        description:
          - The path of the lock file on the controller, or V(none) to use none. Unset, it is beside the inventory's folder,
            as in C(inventories/dgx.lock.yml).
      gpufleet_report_dir:
        type: path
        description:
          - The folder on the controller for C(report.html), C(report.json), C(report.xml) and C(report.prom), or V(none).
          - A run with C(--check) also writes C(plan.md) and C(plan.json) there.
          - Unset, it is C(reports/) and the inventory's name, in the current folder.
      gpufleet_report_note:
        type: str
        description: A line for the top of the report, such as the occasion for it.
      gpufleet_dpkg_lock_timeout:
        type: int
        default: 600
        description: Seconds to wait for another package manager to finish.
      gpufleet_registry:
        type: str
        description: The site's image registry. It replaces the registry in each image's name, and the rest of the name stays.
      gpufleet_adopted:
        type: bool
        default: false
        description:
          - Set by C(adopt.yml). Until C(site.yml) has run on a node, the audit then compares only its versions with the
            inventory.
      gpufleet_own_variables:
        type: list
        elements: str
        description:
          - The site's own variables that look like this collection's or like DeepOps'. They are neither read nor reported
            as typos.
