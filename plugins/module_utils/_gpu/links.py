"""Keeps /dev/gpuN pointing at the GPU at one PCI address, and checks the result against what the driver reports."""

from __future__ import annotations

import os
from typing import Any, Collection, Mapping

from .._core.errors import GpufleetError
from .._core.files import Changes, peek
from .._core.findings import finding, pending
from .._core.runner import run
from .._guard.local import who_is_hurt
from .._guard.model import Act
from .._probes import gpu_devices, pci
from . import device_order, numbering, records, udev, values

COMPONENT = "gpu_udev"
_SCRIPT_TIMEOUT_S = 90


def apply(params: Mapping[str, Any], changes: Changes) -> dict[str, Any]:
    """The work of the module `gpu_links`."""
    mapped = values.option("map", values.link_map, params["map"])
    ignored = [values.option("ignored_gpus", values.address, item) for item in params["ignored_gpus"]]
    device_order.converge(changes, None if params["cuda_device_order"] == "none" else params["cuda_device_order"])
    return {"links": converge(changes, params["links"], mapped, ignored)}


def converge(changes: Changes, enabled: bool, mapped: Mapping[str, str], ignored: Collection[str]) -> dict[str, str]:
    """Returns the PCI address of each link."""
    present = [gpu.address for gpu in pci.probe().gpus]
    detected = numbering.detect(numbering.remembered(), present, ignored) if enabled else {}
    numbers = numbering.with_map(detected, mapped) if enabled else {}
    numbers = {address: number for address, number in numbers.items() if address not in ignored}
    before = numbering.in_force()
    if any(numbers.get(address) != number for address, number in before.items() if address in present):
        jobs = who_is_hurt(Act.RECONFIGURE)
        if jobs:
            remedy = "Run site.yml again when the node is idle."
            changes.findings.append(pending(COMPONENT, "change the GPUs' numbers", str(jobs), remedy))
            detected, numbers = numbering.remembered(), dict(sorted(before.items(), key=lambda item: item[1]))
    for path in (path for path in map(_path, numbers.values()) if os.path.exists(path) and not os.path.islink(path)):
        raise GpufleetError(f"{path} is not a link.", "Remove it, or set gpu_udev_links: false.")
    # udev notices a new rule by itself.
    changes.file(udev.SCRIPT, udev.script(numbers) if numbers else None, 0o755)
    changes.file(udev.RULE, udev.rule() if numbers else None)
    for path in filter(os.path.islink, map(_path, sorted(set(before.values()) - set(numbers.values())))):
        changes.note(path, os.readlink(path), "", "delete")
        if not changes.check_mode:
            os.unlink(path)
    records.record(changes, numbering.STATE, {"detected": detected, "numbers": numbers} if numbers else {})
    if numbers:
        _repair(changes, numbers)
    for address in (address for address in numbers if address not in present):
        remedy = "Its number is kept. If it is gone for good, list it in gpufleet_ignored_gpus."
        path = _path(numbers[address])
        changes.findings.append(finding("gpu.link", "warn", path, f"a GPU at {address}", "none on the bus", remedy))
    return {_path(number): address for address, number in numbers.items()}


def _path(number: int) -> str:
    return f"{gpu_devices.DEV}/gpu{number}"


def _repair(changes: Changes, numbers: Mapping[str, int]) -> None:
    faults = _faults(numbers)
    for subject, (found, wanted) in faults.items():
        changes.note(subject, found, wanted)
    if faults and not changes.check_mode:
        answer = run(["/bin/sh", udev.SCRIPT], _SCRIPT_TIMEOUT_S)
        left = [f"{subject}: {pair[0]}" for subject, pair in _faults(numbers).items()]
        if left:
            raise GpufleetError(f"The GPUs' links are still wrong ({'; '.join(left)}). {answer.describe()}")


def _faults(numbers: Mapping[str, int]) -> dict[str, tuple[str, str]]:
    """What was found and what is wanted, for each link that is wrong."""
    bound = gpu_devices.bound()
    owners = {f"nvidia{gpu.minor}": address for address, gpu in bound.items()}
    # With this option the site makes the device files.
    makes_files = "ModifyDeviceFiles: 0" not in peek(f"{gpu_devices.PROC}/params").splitlines()
    faults = {}
    for address, path in ((address, _path(number)) for address, number in numbers.items()):
        target = os.readlink(path) if os.path.islink(path) else ""
        wanted = f"nvidia{bound[address].minor}" if address in bound else ""
        if target != wanted:
            other = f"another GPU, {owners[target]}" if target in owners else "no GPU"
            found = f"the link for {address} points at {other} ({target})" if target else "absent"
            faults[path] = (found, f"{wanted}, the GPU at {address}" if wanted else "absent")
        elif wanted and makes_files and gpu_devices.number(path) != (gpu_devices.MAJOR, bound[address].minor):
            faults[path] = (f"{wanted} is not the device {gpu_devices.MAJOR}:{bound[address].minor}", wanted)
    unlinked = gpu_devices.without_char_link()
    if unlinked:
        faults[f"{gpu_devices.DEV}/char"] = (f"no link to {', '.join(unlinked)}", "linked")
    return faults
