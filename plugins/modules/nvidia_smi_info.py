#!/usr/bin/python
# Copyright: The gpufleet.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: nvidia_smi_info
short_description: Read the state of a node's NVIDIA GPUs
version_added: 0.1.0
author: The gpufleet.cluster maintainers (@gpufleet)
description:
  - Runs C(nvidia-smi -q -x), C(nvidia-smi topo -m) and C(nvidia-smi nvlink -s), and returns their answers as data.
  - Then runs C(nvidia-smi) with no arguments, since only that tells of a corrupt infoROM.
  - Never fails because a GPU is sick, the driver is absent or the tool hangs. Test RV(status) instead.
  - Every field is always present. A value that the GPU does not report is null, never zero.
  - Field names stay the same across driver branches.
extends_documentation_fragment:
  - gpufleet.cluster.attributes.info
options:
  executable:
    description: The C(nvidia-smi) to run, as a path or as a name to look for on C(PATH).
    type: path
    default: nvidia-smi
  timeout:
    description:
      - Seconds for all calls together. The module returns in time even if the tool cannot be killed.
    type: float
    default: 60
notes:
  - RV(status=ok) means that the tool answered, not that the GPUs are healthy. ECC errors, a link that is down and a
    pending reset are in RV(gpus).
  - The NVLink listing has no end mark. If it stops between two lines and the tool still exits with status 0, that is
    noticed only by comparison with another GPU of the same model.
"""

EXAMPLES = r"""
- name: Read the GPUs
  gpufleet.cluster.nvidia_smi_info:
    timeout: 30
  register: smi

- name: Require eight GPUs that are joined by NVLink
  ansible.builtin.assert:
    that:
      - smi.status == "ok"
      - smi.gpus | length == 8
      - smi.topology.GPU0.GPU1 == "NV18"
    fail_msg: "{{ smi.message or 'GPUs or links are missing' }}"
"""

RETURN = r"""
status:
  description:
    - V(ok) if the GPUs were read.
    - V(not_installed) if there is no C(nvidia-smi), or no NVML library for it.
    - V(driver_not_loaded) if the kernel module does not answer.
    - V(version_mismatch) if the loaded kernel module and the installed library differ.
    - V(no_devices) if the driver finds no GPU.
    - V(gpu_lost) if the driver knows a GPU that it can no longer reach.
    - V(timeout) if any of the calls ran past O(timeout).
    - V(error) if any of the calls crashed, flooded or was cut off, or the first failed in another way.
    - The first problem sets the status. Whatever was read in full is still returned.
  returned: always
  type: str
  sample: ok
message:
  description: One line that says why RV(status) is not V(ok). Null when it is.
  returned: always
  type: str
  sample: "nvidia-smi -q -x did not finish in time"
errors:
  description:
    - One line for each call that gave less than a full answer, under C(query), C(topology), C(nvlink) or C(inforom).
    - Healthy machines may decline C(topology) and C(nvlink). That is noted here, and leaves RV(status) at V(ok).
  returned: always
  type: dict
  sample: {topology: "nvidia-smi topo -m exited with status 255: Failed to run topology matrix"}
unreachable_gpus:
  description: The PCI addresses of the GPUs that the driver counts, and that the tool says it could not open.
  returned: always
  type: list
  elements: str
driver_version:
  description: The version of the loaded kernel module, which drivers from 610 on call the KMD version.
  returned: always
  type: str
  sample: 580.178.04
cuda_version:
  description: The CUDA version of the driver's own library. It says nothing about installed toolkits.
  returned: always
  type: str
  sample: "13.0"
attached_gpus:
  description: How many GPUs the driver counts. If RV(gpus) is shorter, RV(errors) says so.
  returned: always
  type: int
topology:
  description:
    - How each GPU and network adapter reaches each other one, by row and column of the matrix.
    - A cell is V(X) for the device itself, V(NV18) for 18 NVLinks, or V(PIX), V(PXB), V(PHB), V(NODE) or V(SYS).
    - Null unless the whole matrix was read.
  returned: always
  type: dict
  sample: {GPU0: {GPU0: X, GPU1: NV18}, GPU1: {GPU0: NV18, GPU1: X}}
nic_names:
  description: The RDMA device behind each C(NIC) label in RV(topology). Old drivers use its name as the label.
  returned: always
  type: dict
  sample: {NIC0: mlx5_0}
gpus:
  description: The GPUs, in the driver's order.
  returned: always
  type: list
  elements: dict
  contains:
    index:
      description: The number that C(nvidia-smi) gives the GPU, as in C(GPU0) of RV(topology).
      type: int
    uuid:
      description: The GPU's permanent identifier.
      type: str
    name:
      description: The product name.
      type: str
    architecture:
      description: The architecture, such as V(Hopper).
      type: str
    serial:
      description: The serial number of the board.
      type: str
    minor_number:
      description: The N of C(/dev/nvidiaN). It need not equal the index, and may change at a reboot.
      type: int
    vbios_version:
      description: The version of the video BIOS.
      type: str
    gsp_firmware_version:
      description: The version of the GSP firmware.
      type: str
    lost:
      description: Whether the driver can no longer reach the GPU. Never null.
      type: bool
    unreadable:
      description: The fields that the health checks read, and for which the tool printed an error. Never null.
      type: list
      elements: str
    read_errors:
      description: The errors that the tool printed for those fields, each once.
      type: list
      elements: str
    inforom_corrupt:
      description: Whether the tool says that the GPU's infoROM is corrupted.
      type: bool
    reset_required:
      description: Whether the driver asks for a reset or any other recovery action.
      type: bool
    recovery_action:
      description: The action that the driver asks for, in its words. The text V(None) means that none is needed.
      type: str
    pci_bus_id:
      description: The PCI address as C(nvidia-smi) prints it, such as V(00000000:1B:00.0).
      type: str
    pci_address:
      description: The PCI address as sysfs spells it, such as V(0000:1b:00.0).
      type: str
    pci_id:
      description: The PCI vendor and device, such as V(10de:2330).
      type: str
    pci_subsystem_id:
      description: The PCI subsystem's vendor and device, which tell one maker's board from another's.
      type: str
    pcie_generation:
      description: The PCIe generation in use. An idle GPU may lower it.
      type: int
    pcie_generation_max:
      description: The highest PCIe generation that the GPU and its slot allow.
      type: int
    pcie_width:
      description: The PCIe lanes in use.
      type: int
    pcie_width_max:
      description: The most PCIe lanes that the link can have.
      type: int
    pcie_replay_count:
      description: The count of PCIe replays.
      type: int
    pcie_replay_rollover_count:
      description: How often replays failed so many times in a row that the link was trained again.
      type: int
    cpu_affinity:
      description: The nearest CPUs, such as V(0-55,112-167).
      type: str
    numa_affinity:
      description: The nearest NUMA nodes, such as V(0) or V(0-1).
      type: str
    persistence_enabled:
      description: Whether persistence mode is on.
      type: bool
    compute_mode:
      description: The compute mode, such as V(Default).
      type: str
    virtualization_mode:
      description: The virtualization mode, such as V(Pass-Through), or the text V(None).
      type: str
    addressing_mode:
      description: How the GPU addresses system memory, which is V(ATS), V(HMM) or the text V(None).
      type: str
    c2c_enabled:
      description: Whether the GPU reaches its CPU over NVLink-C2C.
      type: bool
    operation_mode:
      description: The GPU operation mode, such as V(All On).
      type: str
    sparse_operation_enabled:
      description: Whether the sparse operation mode is on.
      type: bool
    dram_encryption_enabled:
      description: Whether the GPU's memory is encrypted.
      type: bool
    performance_state:
      description: The performance state, from V(P0), the fastest, downwards.
      type: str
    utilization_percent:
      description: The share of recent time in which a kernel ran.
      type: int
    memory_total_mib:
      description: The GPU's own memory. Null on a GPU with unified memory, such as GB10.
      type: int
    memory_used_mib:
      description: Memory in use.
      type: int
    memory_free_mib:
      description: Memory that is free.
      type: int
    bar1_total_mib:
      description: The window through which the CPU and other devices reach the GPU's memory.
      type: int
    temperature_c:
      description: The temperature of the GPU.
      type: int
    temperature_max_operating_c:
      description: The highest temperature for normal work. Null on a GPU that reports a margin instead.
      type: int
    temperature_slowdown_c:
      description: The temperature at which the hardware slows down. Null on a GPU that reports a margin instead.
      type: int
    temperature_shutdown_c:
      description: The temperature at which the GPU shuts down. Null on a GPU that reports a margin instead.
      type: int
    temperature_margin_c:
      description: Degrees left below the highest temperature for normal work, which C(nvidia-smi) calls T.Limit.
      type: int
    memory_temperature_c:
      description: The temperature of the memory.
      type: int
    memory_temperature_max_operating_c:
      description: The highest memory temperature for normal work.
      type: int
    power_draw_w:
      description: The power drawn, averaged where the GPU offers an average.
      type: float
    power_limit_w:
      description: The power limit in force.
      type: float
    power_limit_requested_w:
      description: The power limit that software has set. Something else, such as the BMC, may enforce a lower one.
      type: float
    power_limit_default_w:
      description: The factory power limit.
      type: float
    power_limit_min_w:
      description: The lowest power limit that can be set.
      type: float
    power_limit_max_w:
      description: The highest power limit that can be set.
      type: float
    module_power_limit_w:
      description: The power limit of a module that has both a CPU and GPUs.
      type: float
    sm_clock_mhz:
      description: The clock of the multiprocessors.
      type: int
    sm_clock_max_mhz:
      description: The highest clock of the multiprocessors.
      type: int
    memory_clock_mhz:
      description: The memory clock.
      type: int
    memory_clock_max_mhz:
      description: The highest memory clock.
      type: int
    application_graphics_clock_mhz:
      description: The graphics clock that programs run at. Drivers from 590 on have no application clocks.
      type: int
    application_graphics_clock_default_mhz:
      description: Its factory value.
      type: int
    application_memory_clock_mhz:
      description: The memory clock that programs run at.
      type: int
    application_memory_clock_default_mhz:
      description: Its factory value.
      type: int
    clock_event_reasons:
      description:
        - What holds the clocks down now, such as V(gpu_idle), V(sw_power_cap), V(hw_slowdown), V(hw_thermal_slowdown),
          V(hw_power_brake_slowdown) or V(sw_thermal_slowdown). Old drivers call these throttle reasons.
      type: list
      elements: str
    clock_event_durations_s:
      description: For how long each reason has held the clocks down, such as V(hw_power_brake).
      type: dict
    ecc_enabled:
      description: Whether ECC is on.
      type: bool
    ecc_enabled_pending:
      description: Whether ECC will be on after the next reboot.
      type: bool
    ecc_errors_volatile:
      description: ECC errors since the driver was loaded.
      type: dict
      contains:
        correctable:
          description: The sum of the corrected errors that the GPU reports.
          type: int
        uncorrectable:
          description: The sum of the uncorrected errors that the GPU reports.
          type: int
        sram_correctable:
          description: Corrected errors on the chip.
          type: int
        sram_uncorrectable:
          description: Uncorrected errors on the chip, parity and SEC-DED together.
          type: int
        dram_correctable:
          description: Corrected errors in device memory.
          type: int
        dram_uncorrectable:
          description: Uncorrected errors in device memory.
          type: int
    ecc_errors_aggregate:
      description: ECC errors over the GPU's life, with the keys of RV(gpus[].ecc_errors_volatile).
      type: dict
    ecc_sram_threshold_exceeded:
      description: Whether uncorrected errors on the chip have passed NVIDIA's threshold.
      type: bool
    ecc_channel_repair_pending:
      description: Whether the repair of a memory channel is pending.
      type: bool
    ecc_tpc_repair_pending:
      description: Whether the repair of a texture processing cluster is pending.
      type: bool
    ecc_unrepairable_memory:
      description: Whether the GPU has memory that cannot be repaired.
      type: bool
    remapped_rows:
      description: Memory rows replaced by spares, on Ampere and newer.
      type: dict
      contains:
        correctable:
          description: Rows remapped after corrected errors.
          type: int
        uncorrectable:
          description: Rows remapped after uncorrected errors.
          type: int
        pending:
          description: Whether a remapping waits for a reset.
          type: bool
        failure:
          description: Whether a remapping has ever failed.
          type: bool
        exhausted_banks:
          description: Banks of memory that have no spare row left.
          type: int
    retired_pages:
      description: Memory pages taken out of use, on GPUs before Ampere.
      type: dict
      contains:
        single_bit:
          description: Pages retired after repeated single-bit errors.
          type: int
        double_bit:
          description: Pages retired after a double-bit error.
          type: int
        pending:
          description: Whether a retirement waits for a reboot.
          type: bool
    mig_enabled:
      description: Whether MIG mode is on. Null on a GPU without MIG.
      type: bool
    mig_enabled_pending:
      description: Whether MIG mode will be on after the next reset.
      type: bool
    mig_devices:
      description: The MIG devices that exist.
      type: list
      elements: dict
      contains:
        index:
          description: The device's number within its GPU.
          type: int
        gpu_instance_id:
          description: Its GPU instance.
          type: int
        compute_instance_id:
          description: Its compute instance.
          type: int
        multiprocessor_count:
          description: Its multiprocessors.
          type: int
        memory_total_mib:
          description: Its memory.
          type: int
        memory_used_mib:
          description: Its memory in use.
          type: int
    fabric_state:
      description: How far the GPU has come in joining the NVLink fabric, such as V(In Progress) or V(Completed).
      type: str
    fabric_status:
      description: The result of joining, which is V(Success) or the driver's words for an error.
      type: str
    fabric_health:
      description: The driver's summary of the fabric, such as V(Healthy) or V(Unhealthy).
      type: str
    fabric_conditions:
      description: The other fields of the fabric's health, such as C(bandwidth), in the driver's words.
      type: dict
    fabric_clique_id:
      description: The set of GPUs in the fabric that this one can reach.
      type: int
    fabric_cluster_uuid:
      description: The NVLink cluster that the GPU belongs to.
      type: str
    nvlink_state:
      description:
        - V(active) if every link is up, V(degraded) if some are down, V(inactive) if all are, and V(unsupported) if the
          GPU says that it has no NVLink. Null if the tool does not say, as in MIG mode and in some virtual machines.
      type: str
    nvlinks:
      description:
        - The links. Empty if the tool says that there are none, or that all are inactive without listing them. Null if
          it does not say, or the listing was cut off.
      type: list
      elements: dict
      contains:
        index:
          description: The link's number within its GPU.
          type: int
        active:
          description: Whether the link is up.
          type: bool
        speed_gbytes_per_s:
          description: The speed in one direction, in gigabytes a second.
          type: float
    processes:
      description: The processes that use the GPU. Null, which does not mean idle, if the GPU does not say.
      type: list
      elements: dict
      contains:
        pid:
          description: The process id.
          type: int
        name:
          description: The name of its program.
          type: str
        type:
          description: V(C) for compute, V(G) for graphics, or a combination such as V(C+G).
          type: str
        memory_used_mib:
          description: The GPU memory that it holds.
          type: int
        gpu_instance_id:
          description: Its MIG GPU instance.
          type: int
        compute_instance_id:
          description: Its MIG compute instance.
          type: int
"""

import math

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._probes.nvidia_smi.query import EVERYTHING, query


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "executable": {"type": "path", "default": "nvidia-smi"},
            "timeout": {"type": "float", "default": 60},
        },
        supports_check_mode=True,
    )
    executable, timeout_s = module.params["executable"], module.params["timeout"]
    if not executable:
        module.fail_json(msg="executable is empty. Leave it out, or give the name or path of nvidia-smi.")
    if timeout_s is None or not 0 < timeout_s < math.inf:
        module.fail_json(msg=f"timeout must be a number of seconds above 0, not {timeout_s}.")
    module.exit_json(changed=False, **query(executable, timeout_s, calls=EVERYTHING))


if __name__ == "__main__":
    main()
