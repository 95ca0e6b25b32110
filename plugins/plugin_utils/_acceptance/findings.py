"""Words a node's rated readings as findings: one for each GPU or pair that is slow, whichever of its figures are."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence

from ...module_utils._core.findings import Finding, Status, finding, measured, of_kind
from ...module_utils._probes.nvidia_smi import names
from ...module_utils._stress.model import GpuResult
from .._catalog.speeds import LEAST
from .figures import COMPUTE, FIGURES, GPU_COPY, HOST_COPY, MEMORY, Node, shown
from .speed import WORST_FIRST, Rated

HISTORY, PEERS, PROFILE = "acceptance.history", "acceptance.peers", "acceptance.profile"
#: The `kind` of a finding that rests on other nodes' GPUs. Only a comparison with other nodes clears it.
AGAINST_OTHER_NODES = "other_nodes"
REPLACE = "Have the GPU replaced."
RETEST_IS_MISSING = "See why the retest ended early, and run the test again."

_EXPECTED = "the speed of like GPUs"
_REMEDIES = {
    COMPUTE: "Check its cooling, and its clocks in `nvidia-smi -q`. If they are right, have the GPU replaced.",
    MEMORY: "Compare its memory clock and ECC mode in `nvidia-smi -q`. If they are right, have the GPU replaced.",
    HOST_COPY: "Reseat the GPU, and compare its PCIe link and the host's memory modules with a healthy node's.",
    GPU_COPY: "Look at `nvidia-smi nvlink -s` and `nvidia-smi topo -m`. Reseat the GPUs, or have them replaced.",
}
_WHOLE_NODE = "All its GPUs are slow, so check the node's power supplies, its cooling and its BIOS settings first."
_SLOWER_THAN_BEFORE = "Look for what has changed: the cooling, the firmware or the driver."
_WATCH = "It is within what this test can tell from a healthy GPU. Run the test again later, or with more nodes."


def label(gpu: GpuResult) -> str:
    return names.name(gpu["index"], gpu["pci_address"], gpu["serial"])


def of_node(node: Node, rated: Sequence[Rated]) -> Iterator[Finding]:
    labels = {gpu["pci_address"]: label(gpu) for gpu in node.first.gpus}
    for check in _REMEDIES:
        if own := [item for item in rated if FIGURES[item.reading.group.figure].check == check]:
            yield from _against_peers(check, own, labels)
    yield from _against_baselines(rated, labels)
    alone = [item for item in rated if not item.has_other_nodes]
    if rated:
        yield _peers(alone, rated)
    yield from _against_unlike_peers(alone, labels)
    yield from _against_profile(node, alone, labels)


def _against_peers(check: str, rated: Sequence[Rated], labels: dict[str, str]) -> Iterator[Finding]:
    slow = _by_culprit([item for item in rated if item.by_peers != "pass"], len(labels))
    is_whole_node = len(labels) > 1 and all((slot,) in slow for slot in labels)
    for slots, items in slow.items():
        status = min((item.by_peers for item in items), key=WORST_FIRST.index)
        found = _sentences(items, labels, lambda item: (item.peers.median if item.peers else 0, "the median"))
        remedy = _remedy(status, _WHOLE_NODE if is_whole_node else _REMEDIES[check])
        result = _blaming(finding(check, status, _subject(slots, labels), _EXPECTED, found, remedy), slots, items)
        yield of_kind(AGAINST_OTHER_NODES, result) if any(item.has_other_nodes for item in items) else result
    if not slow and any(item.peers for item in rated):
        yield finding(check, "pass", "GPUs", _EXPECTED, "none is slow")
    elif not slow:
        yield finding(check, "skip", "GPUs", _EXPECTED, "there is no like GPU to compare with")


def _against_baselines(rated: Sequence[Rated], labels: dict[str, str]) -> Iterator[Finding]:
    """What the peers have shown already is not said twice."""
    expected, rank = "the speed of its earlier tests", WORST_FIRST.index
    slow = _by_culprit([item for item in rated if rank(item.by_baseline) < rank(item.by_peers)], len(labels))
    for slots, items in slow.items():
        status = min((item.by_baseline for item in items), key=rank)
        found = _sentences(items, labels, lambda item: (item.baseline["best"] if item.baseline else 0, "its own best"))
        remedy = _remedy(status, _SLOWER_THAN_BEFORE)
        yield _blaming(finding(HISTORY, status, _subject(slots, labels), expected, found, remedy), slots, items)
    if not any(item.baseline for item in rated):
        if rated:
            yield finding(HISTORY, "skip", "GPUs", expected, "no earlier test of this length is stored")
    elif all(item.by_baseline == "pass" for item in rated):
        yield finding(HISTORY, "pass", "GPUs", expected, "none has become slower")


def _peers(alone: Sequence[Rated], rated: Sequence[Rated]) -> Finding:
    expected = "like GPUs on other nodes"
    if not alone:
        return finding(PEERS, "pass", "peers", expected, "every figure was compared with theirs")
    group = alone[0].reading.group
    rest = "only the node's own GPUs" if any(item.peers for item in alone) else "no GPU"
    which = "its figures" if len(alone) == len(rated) else "some of its figures"
    found = f"no other node has a result for {', '.join(filter(None, group[1:]))}, so {which} were compared with {rest}"
    return finding(
        PEERS, "warn", "no peers", expected, found, "A node that is slow as a whole shows only beside others."
    )


def _against_unlike_peers(alone: Sequence[Rated], labels: dict[str, str]) -> Iterator[Finding]:
    """A wrong power limit or library makes a GPU unlike the others, and must not hide that it is slower."""
    slow = [item for item in alone if item.unlike_peers and item.reading.value < item.unlike_peers.fail_below]
    for slots, items in _by_culprit([item for item in slow if item.status == "pass"], len(labels)).items():
        found = _sentences(items, labels, lambda item: (item.unlike_peers[0] if item.unlike_peers else 0, "the median"))
        expected = f"the speed of this model under other conditions than its own ({items[0].reading.group.conditions})"
        remedy = "Unless they are meant to differ, give it the power limit and the libraries of the others."
        yield _blaming(finding(PEERS, "warn", _subject(slots, labels), expected, found, remedy), slots, items)


def _against_profile(node: Node, alone: Sequence[Rated], labels: dict[str, str]) -> Iterator[Finding]:
    """Fixed floors have failed healthy machines, so these only warn."""

    def least(item: Rated) -> float:
        return LEAST.get(node.pci_ids.get(item.reading.slots[0], ""), {}).get(item.reading.group.figure, 0)

    expected = "the usual speed of its model"
    slow = _by_culprit([item for item in alone if item.reading.value < least(item)], len(labels))
    for slots, items in slow.items():
        found = _sentences(items, labels, lambda item: (least(item), "the profile's floor"))
        remedy = "A lower power limit explains that. Otherwise test it together with like nodes."
        yield _blaming(finding(PROFILE, "warn", _subject(slots, labels), expected, found, remedy), slots, items)
    if not slow and any(map(least, alone)):
        yield finding(PROFILE, "pass", "GPUs", expected, "none is below the profile's floors")
    elif not slow and alone:
        yield finding(PROFILE, "skip", "GPUs", expected, "no figures are known for this model")


def _by_culprit(slow: Sequence[Rated], gpus: int) -> dict[tuple[str, ...], list[Rated]]:
    """A pair is one culprit in both directions. A GPU that is slow with most of the others is the culprit itself."""
    pairs = {tuple(sorted(item.reading.slots)) for item in slow if len(item.reading.slots) == 2}
    partners = Counter(slot for pair in pairs for slot in pair)
    guilty = {slot for slot, count in partners.items() if count > max(1, gpus // 2)}
    culprits: dict[tuple[str, ...], list[Rated]] = defaultdict(list)
    for item in slow:
        own: list[tuple[str, ...]] = [(slot,) for slot in item.reading.slots if slot in guilty]
        for slots in own or [tuple(sorted(item.reading.slots))]:
            culprits[slots].append(item)
    return dict(culprits)


def _subject(slots: Sequence[str], labels: dict[str, str]) -> str:
    return " and ".join(labels[slot] for slot in slots)


def _remedy(status: Status, if_slow: str) -> str:
    return {"fail": if_slow, "unknown": RETEST_IS_MISSING}.get(status, _WATCH)


def _slowest(items: Sequence[Rated]) -> dict[str, Rated]:
    """Of each figure. A GPU has a reading for each of its partners."""
    ordered = sorted(items, key=lambda item: -item.reading.value)
    slowest = {item.reading.group.figure: item for item in ordered}
    return {name: slowest[name] for name in FIGURES if name in slowest}


def _sentences(items: Sequence[Rated], labels: dict[str, str], measure: Callable[[Rated], tuple[float, str]]) -> str:
    lines = []
    for name, item in _slowest(items).items():
        (usual, whose), figure, value = measure(item), FIGURES[name], item.reading.value
        route = " to ".join(names.without_serial(labels[slot]) for slot in item.reading.slots)
        title = f"{figure.title} from {route}" if len(item.reading.slots) == 2 else figure.title
        line = f"{title}: {shown(value)} {figure.unit}, {1 - value / usual:.1%} below {whose} of {shown(usual)}"
        if item.retest is not None:
            line += f"; {shown(item.retest)} in the retest"
        lines.append(f"{line}; the retest gave no figure" if item.status == "unknown" else line)
    return "\n".join(lines)


def _blaming(result: Finding, slots: Sequence[str], items: Sequence[Rated]) -> Finding:
    return measured(
        result, {" ".join(slots): {name: item.reading.value for name, item in _slowest(items).items()}}, slots
    )
