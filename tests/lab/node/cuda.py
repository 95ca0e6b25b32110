"""cuInit of the stand-in libcuda, which tests/lab/cuda/driver.c asks for.

The exit status is an index into its table of codes. Each line printed is a visible GPU's address, how it behaves, its
compute capability, its memory and its NVLinks.
"""

import os

from . import daemons, gpu_state, machine, modules

SUCCESS, NO_DEVICE, SYSTEM_NOT_READY, SYSTEM_DRIVER_MISMATCH = range(4)
#: The GPUs that each fault strikes, or the last one on a smaller board, and the library's word for it.
FAULTS = {
    "cuda-hang": ([1], "hang"),
    "cuda-wrong-result": ([3], "wrong"),
    "cuda-slow-copy": ([5], "slow"),
    "stress-slow-gpu": ([2], "sluggish"),
    "stress-wrong-result": ([3], "glitches"),
    "stress-slow-pair": ([4, 5], "slow-pair"),
    "stress-bad-memory": ([7], "bad-memory"),
}
_CAPABILITIES = {"Volta": 70, "Turing": 75, "Ampere": 80, "Hopper": 90, "Blackwell": 100}


def init(_arguments: list[str]) -> int:
    fabric = machine.board().fabric
    if not machine.loaded_driver() or not modules.usable_gpus():
        return NO_DEVICE
    if machine.library_version("libcuda") != machine.loaded_driver():
        return SYSTEM_DRIVER_MISMATCH
    if fabric and (
        machine.has_fault("fabric-stuck") or not (fabric == "rack" or daemons.is_running("nv-fabricmanager"))
    ):
        return SYSTEM_NOT_READY
    devices = _devices()
    wanted = os.environ.get("CUDA_VISIBLE_DEVICES", ",".join(devices)).split(",")
    names = {**devices, **{str(index): line for index, line in enumerate(devices.values())}}
    visible = [names[name] for name in wanted if name in names]
    print(*visible, sep="\n")
    return SUCCESS if visible else NO_DEVICE


def _devices() -> dict[str, str]:
    """By UUID. With MIG on, a GPU's instances take its place."""
    controls, addresses, gpu = gpu_state.load(), machine.board().addresses, machine.board().gpu
    struck = {
        addresses[min(index, len(addresses) - 1)]: word
        for name, (indexes, word) in FAULTS.items()
        for index in indexes
        if machine.has_fault(name)
        or (word == "wrong" and machine.strikes("next-driver-computes-wrong", machine.loaded_driver()))
    }
    found: dict[str, str] = {}
    for address, uuid in controls.uuids.items():
        if address == addresses[-1] and machine.has_fault("gpu-lost"):
            continue
        settings = controls.of(address)
        state = "unavailable" if settings.get("compute_mode") == "Prohibited" else struck.get(address, "healthy")
        instances = [name for _profile, name, _minors in gpu_state.mig_devices(controls, address)]
        line = f"{address.upper()} {state} {_CAPABILITIES[gpu.architecture]} {gpu.memory_mib} {gpu.links}"
        found |= dict.fromkeys(instances if settings.get("mig") else [uuid], line)
    return found
