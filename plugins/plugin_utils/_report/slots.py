"""Which GPU is in each slot of a node, and which was last seen in a slot that has lost its own."""

from __future__ import annotations

from collections.abc import Sequence

from ...module_utils._core.findings import WHOLE_NODE, Finding, finding, is_raised
from ...module_utils._health.model import Facts, GpuFacts
from ...module_utils._probes.nvidia_smi import names
from .model import NodeReport, Slot

#: The `devices` of these checks are GPUs, also where they are on no bus.
_NAME_ABSENT_GPUS = ("gpu.count", "peers.gpu_count", "gpu.smi", "gpu.xid")


def on_the_bus(node: NodeReport) -> list[str] | None:
    """The GPUs' addresses, or None if they were not read. A report of release 0.1.0 has only those of the driver."""
    facts = node["facts"]
    if "gpu_addresses" in facts:
        return facts["gpu_addresses"]
    return list(_listed(node)) if "gpus" in facts else None


def named_absent(node: NodeReport) -> list[str]:
    """The addresses at which its peers, its driver or its kernel's log have a GPU, and its bus has none."""
    addresses = on_the_bus(node)
    findings = (item for item in node["findings"] if item["check"] in _NAME_ABSENT_GPUS and is_raised(item))
    named = {device for item in findings for device in item.get("devices", ())}
    return [] if addresses is None else sorted(named.difference(addresses))


def counted(node: NodeReport, figure: str) -> int | None:
    """One of the figures of the check gpu.count."""
    figures = (item.get("figures", {}).get(WHOLE_NODE, {}) for item in node["findings"] if item["check"] == "gpu.count")
    return next((int(own[figure]) for own in figures if figure in own), None)


def updated(earlier: Sequence[Slot], node: NodeReport, expected: int) -> list[Slot]:
    """The slots after this reading of the node. No more are empty than it takes to make up `expected`."""
    addresses = on_the_bus(node)
    if addresses is None:
        return list(earlier)
    listed, lost = _listed(node), _lost(node)
    read = [_slot(address, listed.get(address), node["checked"], address in lost) for address in addresses]
    olds, vacated = paired(read, earlier)
    filled = [_with_what_was_known(new, old) for new, old in zip(read, olds, strict=True)]
    named = named_absent(node)
    # Where there is no room for all, those that this run's findings confirm come first.
    vacated.sort(key=lambda slot: slot["pci_address"] not in named)
    missing: list[Slot] = [{**slot, "is_missing": True} for slot in vacated]
    known = {slot["pci_address"] for slot in vacated}
    missing += [_slot(address, None, node["checked"], is_missing=True) for address in named if address not in known]
    return sorted([*filled, *missing[: max(0, expected - len(filled))]], key=lambda slot: slot["pci_address"])


def paired(slots: Sequence[Slot], earlier: Sequence[Slot]) -> tuple[list[Slot | None], list[Slot]]:
    """For each of the `slots` its earlier one, if it has one, and then the earlier ones that are left.

    A GPU is followed to a new address: a hypervisor may give it one, and it may get that of a GPU that is missing.
    """
    olds: list[Slot | None] = [None] * len(slots)
    left = sorted(earlier, key=lambda slot: slot["is_missing"])
    for matches in (_is_unmoved, is_same, _is_same_place):
        for position, new in enumerate(slots):
            if not olds[position] and (old := next((old for old in left if matches(old, new)), None)):
                olds[position] = old
                left.remove(old)
    return olds, left


def _is_same_place(one: Slot, other: Slot) -> bool:
    return one["pci_address"] == other["pci_address"]


def _is_unmoved(one: Slot, other: Slot) -> bool:
    return _is_same_place(one, other) and is_same(one, other)


def is_same(one: Slot, other: Slot) -> bool:
    """The two GPUs of one board may share a serial number, and a GeForce card has none, so the UUID counts too."""
    return set(_agreements(one, other)) == {True}


def is_another(one: Slot, other: Slot) -> bool:
    """Where a GPU could not be identified, it is neither the same nor another."""
    return False in _agreements(one, other)


def identity(slot: Slot) -> str | None:
    return slot["serial"] or slot["uuid"]


def _agreements(one: Slot, other: Slot) -> list[bool]:
    pairs = ((one["serial"], other["serial"]), (one["uuid"], other["uuid"]))
    return [left == right for left, right in pairs if left and right]


def _listed(node: NodeReport) -> dict[str, GpuFacts]:
    return {gpu["pci_address"]: gpu for gpu in node["facts"].get("gpus", ()) if gpu["pci_address"]}


def _lost(node: NodeReport) -> set[str]:
    """Those that nvidia-smi calls lost, and those that it omits while it lists others."""
    listed = _listed(node)
    named = {device for item in node["findings"] if item["check"] == "gpu.smi" for device in item.get("devices", ())}
    return named.union(address for address in on_the_bus(node) or () if listed and address not in listed)


def _slot(address: str, gpu: GpuFacts | None, now: str, is_missing: bool) -> Slot:
    return Slot(
        pci_address=address,
        serial=gpu["serial"] if gpu else None,
        uuid=gpu["uuid"] if gpu else None,
        seen=now if gpu and not is_missing else None,
        is_missing=is_missing,
    )


def _with_what_was_known(new: Slot, old: Slot | None) -> Slot:
    if not old or is_another(old, new):
        return new
    serial, uuid, seen = new["serial"] or old["serial"], new["uuid"] or old["uuid"], new["seen"] or old["seen"]
    return {**new, "serial": serial, "uuid": uuid, "seen": seen}


def with_the_vanished(findings: Sequence[Finding], facts: Facts, earlier: Sequence[Slot]) -> list[Finding]:
    """With no profile, `gpu.count` takes the GPUs on the bus for all that there are. The report knows of more.

    It fails only if the GPUs that are left are known ones, since a host's name may have gone to another machine.
    """
    read = [_slot(gpu["pci_address"] or "", gpu, "", is_missing=False) for gpu in facts.get("gpus", ())]
    gone = [old for old in earlier if not any(is_same(old, new) for new in read)]
    if not read or not gone or len(earlier) - len(gone) != len(read):
        return list(findings)
    found = f"lost {', '.join(names.name(None, slot['pci_address'], slot['serial']) for slot in gone)}"
    remedy = "Power-cycle the node. If it was taken out on purpose, give the new gpu_count in gpufleet_hardware."
    failure: Finding = {
        **finding("gpu.count", "fail", "GPU count", str(len(earlier)), found, remedy),
        "devices": [slot["pci_address"] for slot in gone],
    }
    return [
        {**item, **failure} if (item["check"], item["status"]) == ("gpu.count", "pass") else item for item in findings
    ]
