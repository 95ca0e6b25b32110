"""What each model's sensors and counters read, where that differs from an H100's, and what a fault makes of them."""

from . import adapters, hardware, machine

#: Which GPU each fault strikes. There are more faults than GPUs, so those that share one concern different parts.
VICTIMS = {
    "ecc-errors": 0,
    "row-remap-pending": 1,
    "reset-pending": 2,
    "power-brake": 3,
    "gpu-hot": 4,
    "xid-fatal": 5,
    "xid-application": 6,
    "gpu-narrow-link": 7,
    "gpu-slow-link": 0,
    "nvlink-down": 1,
    "vbios-differs": 2,
    "stress-overheats": 6,
}
DEAD_LINK = 3
_REASON = "clocks_event_reason_"
_SYMPTOMS: dict[str, dict[str, object]] = {
    "row-remap-pending": {"remapped_row_unc": 1, "remapped_row_pending": "Yes"},
    "reset-pending": {"gpu_recovery_action": "Reset"},
    "power-brake": {f"{_REASON}hw_slowdown": "Active", f"{_REASON}hw_power_brake_slowdown": "Active"},
    "gpu-narrow-link": {"current_link_width": "8x"},
    "gpu-slow-link": {
        "current_link_gen": 1,
        "device_current_link_gen": 1,
        "performance_state": "P0",
        "gpu_util": "100 %",
        f"{_REASON}gpu_idle": "Not Active",
    },
    "vbios-differs": {"vbios_version": "96.00.74.00.01"},
}


def victim(fault: str) -> str:
    addresses = machine.board().addresses
    return addresses[VICTIMS[fault] % len(addresses)]


def suffers(address: str, fault: str) -> bool:
    return machine.has_fault(fault) and victim(fault) == address


def _block(**values: object) -> str:
    return "".join(f"\n\t\t\t<{tag}>{value}</{tag}>" for tag, value in values.items()) + "\n\t\t"


def _is_loaded(address: str) -> bool:
    """The stand-in libcuda leaves the id of a process that loads the GPU."""
    pid = machine.read(machine.RUN / f"load-{address.upper()}")
    return bool(pid) and machine.read(f"/proc/{pid}/stat").rpartition(") ")[2][:1] not in ("", "Z")


def _temperature(gpu: hardware.Gpu, now_c: int) -> dict[str, object]:
    if gpu.architecture in ("Hopper", "Blackwell"):
        return {"gpu_temp": f"{now_c} C", "gpu_temp_tlimit": f"{87 - now_c} C"}
    limits = {"max": "92 C", "slow": "89 C", "max_gpu": "85 C", "max_mem": "95 C"}
    thresholds = {f"gpu_temp_{name}_threshold": limit for name, limit in limits.items()}
    return {"temperature": _block(gpu_temp=f"{now_c} C", memory_temp="47 C", **thresholds)}


def values(address: str) -> dict[str, object]:
    """New content for the first element of each name."""
    gpu, is_loaded = machine.board().gpu, _is_loaded(address)
    is_hot = suffers(address, "gpu-hot") or (is_loaded and suffers(address, "stress-overheats"))
    link = gpu.idle_link
    found = _temperature(gpu, 88 if is_hot else 70 if is_loaded else 45)
    found |= {"serial": f"1650{adapters.node_number():05d}{int(address[5:7], 16):04d}"}
    found |= dict.fromkeys(("max_link_gen", "max_device_link_gen"), gpu.pcie_generation)
    found |= dict.fromkeys(("current_link_gen", "device_current_link_gen"), link.generation)
    found |= {"current_link_width": f"{link.lanes}x", "performance_state": "P8" if link.generation == 1 else "P0"}
    if gpu in (hardware.RTX5090, hardware.GB10):
        found |= {"serial": "N/A", "current_ecc": "N/A", "pending_ecc": "N/A", "remapped_rows": "N/A"}
        found |= dict.fromkeys(("volatile", "aggregate"), _block(dram_correctable="N/A", dram_uncorrectable="N/A"))
    elif suffers(address, "ecc-errors"):
        found |= dict.fromkeys(("volatile", "aggregate"), _block(dram_correctable=12, dram_uncorrectable=2))
    if is_loaded:
        found |= {f"{_REASON}gpu_idle": "Not Active", f"{_REASON}sw_power_cap": "Active", "gpu_util": "100 %"}
        found |= dict.fromkeys(
            ("average_power_draw", "instant_power_draw"), f"{gpu.power_w}.00 W" if gpu.power_w else "N/A"
        )
    if is_hot:
        found[f"{_REASON}sw_thermal_slowdown"] = "Active"
    for fault, symptoms in _SYMPTOMS.items():
        if suffers(address, fault):
            found |= symptoms
    return found
