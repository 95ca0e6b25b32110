"""How many GPUs the fleet should have, and how many of them are usable. docs/report.md has the definition."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from ...module_utils._core.findings import UNTESTED, is_bad, is_raised
from ...module_utils._health.cause_table import Match
from . import slots
from .model import Entry, FleetGpus, NodeGpus, NodeReport, Slot, Unusable

#: These stop every GPU of a node, also while they only warn because their cure is pending.
_STOP_EVERY_GPU = (
    Match("driver.loaded", ["absent", "mismatch"]),
    Match("gpu.smi", ["not_installed", "driver_not_loaded", "version_mismatch", "no_devices"]),
    Match("service", subject="nvidia-fabricmanager"),
    Match("fabric.version"),
    Match("fabric.registration"),
    Match("cuda.init"),
)
#: These stop every GPU if they fail.
_STOP_IF_FAILED = (Match("nvswitch.sxid"), Match("acceptance.hold"), Match("stack.files", ["nvidia_driver"]))
#: Checks of single GPUs. One that fails and names no device leaves every GPU of the node in doubt.
_OF_SINGLE_GPUS = tuple(
    map(
        Match,
        ("gpu.", "nvlink.", "fabric.health", "pcie.width", "pcie.speed", "cuda.kernel", "cuda.bandwidth", "dcgm.diag"),
    )
)
#: These say that GPUs are missing, which is no fault of the others.
_OF_MISSING_GPUS = (
    *map(Match, ("gpu.count", "peers.gpu_count", "gpu.present", "gpu.vfio")),
    Match("gpu.smi", ["gpu_lost"]),
)
_NONE = NodeGpus(expected=0, usable=0, unusable={}, slots=[])


class Given(NamedTuple):
    """What a run knows of a node's GPUs apart from its verification."""

    #: The gpu_count of its hardware profile.
    declared: int | None = None
    #: On the PCI bus when the run began.
    found: int = 0
    ignored: Collection[str] = ()


def owned(earlier: NodeGpus | None, reading: NodeReport | None, given: Given, of_peers: int = 0) -> NodeGpus:
    """The GPUs that a node should have, after this `reading` of it, if any. Only a profile lowers their number."""
    earlier = earlier or _NONE
    kept = [slot for slot in earlier["slots"] if slot["pci_address"] not in given.ignored]
    remembered = earlier["expected"] - (len(earlier["slots"]) - len(kept))
    if not reading:
        return {**_NONE, "expected": max(remembered, given.declared or 0), "slots": kept}
    facts, watch = reading["facts"], reading["facts"].get("watch")
    present = max(len(slots.on_the_bus(reading) or ()), len(facts.get("gpus", ())), given.found)
    evidence = (
        remembered,
        of_peers,
        present + len(slots.named_absent(reading)),
        slots.counted(reading, "gpus_expected") or 0,
        watch["known_gpus"] if watch else 0,
    )
    expected = max(present, given.declared or max(evidence))
    if slots.on_the_bus(reading) is None:
        expected = max(expected, len(kept))
    return {**_NONE, "expected": expected, "slots": slots.updated(kept, reading, expected)}


def of_peers(nodes: Sequence[NodeReport]) -> dict[str, int]:
    """For each node whose GPU count is unlike its peers', the commonest count among them."""
    counts: dict[str | None, Counter[int]] = {}
    for node in (node for node in nodes if "gpu_ids" in node["facts"]):
        counts.setdefault(node["peers"], Counter())[len(node["facts"]["gpu_ids"])] += 1
    usual = {peers: max((nodes, gpus) for gpus, nodes in own.items())[1] for peers, own in counts.items()}
    return {node["name"]: usual.get(node["peers"], 0) for node in nodes if "gpu_count" in node["outliers"]}


def with_counts(gpus: NodeGpus, node: NodeReport | None, is_quarantined: bool) -> NodeGpus:
    """`gpus` with the counts that follow from the node's result. Each GPU is counted once, for its first reason."""
    present = [slot for slot in gpus["slots"] if not slot["is_missing"]]
    # With no slots, a node that was not read is not known to lack anything.
    answering = len(present) if gpus["slots"] or (node and slots.on_the_bus(node) is not None) else gpus["expected"]
    if node and node["facts"].get("gpus") and (working := slots.counted(node, "gpus_in_driver")) is not None:
        answering = min(answering, working)
    faulty = min(answering, sum(bool(node and blaming(node, slot)) for slot in present))
    unusable: Counter[Unusable] = Counter({"missing": gpus["expected"] - answering, "faulty": faulty})
    if reason := _reason_of_the_node(node, is_quarantined):
        unusable[reason] += answering - faulty
    return {**gpus, "usable": gpus["expected"] - unusable.total(), "unusable": dict(+unusable)}


def total(nodes: Mapping[str, NodeGpus]) -> FleetGpus:
    unusable: Counter[Unusable] = Counter()
    for own in nodes.values():
        unusable.update(own["unusable"])
    return FleetGpus(
        expected=sum(own["expected"] for own in nodes.values()),
        usable=sum(own["usable"] for own in nodes.values()),
        unusable=dict(unusable),
        uncounted=[host for host, own in nodes.items() if not own["expected"]],
        nodes=dict(nodes),
    )


def blaming(node: NodeReport, slot: Slot) -> list[Entry]:
    """A finding that is waived only warns, and so blames nothing."""
    failed = (item for item in node["findings"] if slot["pci_address"] in item.get("devices", ()) and is_bad(item))
    # Another GPU may have got the address of the one that is missing.
    return [item for item in failed if slot["is_missing"] or not _is_one_of(_OF_MISSING_GPUS, item)]


def stopping(node: NodeReport) -> list[Entry]:
    """The findings for which none of the node's GPUs can be used."""
    raised = [item for item in node["findings"] if is_raised(item) and "waiver" not in item]
    return list(filter(_stops_every_gpu, raised))


def _stops_every_gpu(item: Entry) -> bool:
    if item["status"] != "fail":
        return item["status"] == "warn" and _is_one_of(_STOP_EVERY_GPU, item)
    # One lost GPU may keep nvidia-smi from listing any.
    lists_none = item["check"] == "gpu.smi" and "unread" in item
    return lists_none or _is_one_of((*_STOP_EVERY_GPU, *_STOP_IF_FAILED), item) or _names_no_gpu(item)


def _reason_of_the_node(node: NodeReport | None, is_quarantined: bool) -> Unusable | None:
    if node and node["standing"] == "unreachable":
        return "unreachable"
    if is_quarantined:
        return "quarantined"
    if node and stopping(node):
        return "node_fault"
    return None if node and _is_tested(node) else "untested"


def _is_tested(node: NodeReport) -> bool:
    unanswered = (item for item in node["findings"] if item["status"] == "unknown")
    has_gaps = any(
        item["check"] == UNTESTED or _names_no_gpu(item) or _is_one_of((*_STOP_EVERY_GPU, *_STOP_IF_FAILED), item)
        for item in unanswered
    )
    return bool(node["facts"].get("gpus")) and node["standing"] != "untested" and not has_gaps


def _names_no_gpu(item: Entry) -> bool:
    return not item.get("devices") and _is_one_of(_OF_SINGLE_GPUS, item) and not _is_one_of(_OF_MISSING_GPUS, item)


def _is_one_of(matches: Iterable[Match], item: Entry) -> bool:
    return any(match.matches(item) for match in matches)
