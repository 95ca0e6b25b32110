"""Like GPUs with the same libraries get the same product, bit for bit, on whichever node they are."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ...module_utils._core.findings import Finding, finding, measured
from ...module_utils._stress.model import GpuResult
from .figures import Node
from .findings import REPLACE, RETEST_IS_MISSING, label
from .model import Baselines

CHECK = "acceptance.checksum"
_EXPECTED = "the same products as like GPUs"


class _Vote(NamedTuple):
    #: None where no checksum has more than half of the votes.
    usual: str | None
    gpus: int


def key(gpu: GpuResult, precision: str) -> str:
    return f"{gpu['checksum_group']}\t{precision}"


def compare(nodes: Sequence[Node], baselines: Baselines) -> dict[str, list[Finding]]:
    by_gpu: dict[str, dict[str, str]] = defaultdict(dict)
    for gpu in (gpu for node in nodes for gpu in node.first.sound_gpus()):
        for precision, checksum in gpu["checksums"].items():
            by_gpu[key(gpu, precision)][gpu["uuid"]] = checksum
    votes = {name: _vote(now, baselines["checksums"].get(name, {})) for name, now in by_gpu.items()}
    return {node.host: list(_of_node(node, votes)) for node in nodes}


def _vote(now: dict[str, str], stored: dict[str, str]) -> _Vote:
    """A GPU's stored checksum keeps its vote beside its new one, so a lone GPU must at least agree with itself."""
    counts = Counter([*now.values(), *stored.values()])
    checksum, count = counts.most_common(1)[0]
    return _Vote(checksum if 2 * count > counts.total() else None, counts.total())


def _of_node(node: Node, votes: dict[str, _Vote]) -> Iterator[Finding]:
    retested = {gpu["uuid"]: gpu["checksums"] for gpu in node.retest.gpus}
    gpus = node.first.sound_gpus()
    raised = [(gpu, item) for gpu in gpus if (item := _of_gpu(gpu, retested.get(gpu["uuid"], {}), votes))]
    yield from (measured(item, {}, [gpu["pci_address"]]) for gpu, item in raised)
    most = max((votes[key(gpu, name)].gpus for gpu in gpus for name in gpu["checksums"]), default=0)
    if not raised and most > 1:
        yield finding(CHECK, "pass", "GPUs", _EXPECTED, "the same checksums")
    elif not raised and most:
        yield finding(CHECK, "skip", "GPUs", _EXPECTED, "no like GPU has a checksum to compare with")


def _of_gpu(gpu: GpuResult, again: dict[str, str], votes: dict[str, _Vote]) -> Finding | None:
    own = gpu["checksums"]
    if unsteady := [name for name in own if again.get(name, own[name]) != own[name]]:
        found = f"its {', '.join(unsteady)} products of the same matrices differed between the test and the retest"
        return finding(CHECK, "fail", label(gpu), _EXPECTED, found, REPLACE)
    odd = [name for name in own if votes[key(gpu, name)].usual != own[name]]
    outvoted = [name for name in odd if votes[key(gpu, name)].usual]
    if outvoted:
        found = f"its {', '.join(outvoted)} products differ from those of most like GPUs"
        if any(name in again for name in outvoted):
            return finding(CHECK, "fail", label(gpu), _EXPECTED, f"{found}, in the retest too", REPLACE)
        return finding(CHECK, "unknown", label(gpu), _EXPECTED, f"{found}, and the retest gave none", RETEST_IS_MISSING)
    if odd:
        found = f"like GPUs disagree on the {', '.join(odd)} products, and no result has a majority"
        return finding(CHECK, "unknown", label(gpu), _EXPECTED, found, "Test it together with more like nodes.")
    return None
