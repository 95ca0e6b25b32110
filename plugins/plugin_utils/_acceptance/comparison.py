"""From the nodes' tests to their findings, their results for the report, and the baselines for the next test."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ...module_utils._core.findings import Finding, is_bad, is_raised
from ...module_utils._stress.model import GpuResult
from . import checksums, findings, speed
from .figures import COMPUTE, FIGURES, Group, Node
from .model import Baseline, Baselines, NodeResult, Series, TestedGpu
from .speed import Rated


@dataclass(frozen=True)
class Compared:
    node: Node
    rated: Sequence[Rated]
    findings: list[Finding]

    @property
    def needs_retest(self) -> bool:
        is_odd = any(item["check"] == checksums.CHECK and is_raised(item) for item in self.findings)
        return is_odd or any(item.status != "pass" for item in self.rated)

    @property
    def has_other_nodes(self) -> bool:
        return any(item.has_other_nodes for item in self.rated if FIGURES[item.reading.group.figure].check == COMPUTE)

    def result(self, measured: str) -> NodeResult:
        indices = {gpu["pci_address"]: str(gpu["index"]) for gpu in self.node.first.gpus}
        groups: dict[Group, list[Rated]] = defaultdict(list)
        for item in self.rated:
            groups[item.reading.group].append(item)
        return NodeResult(
            measured=measured,
            level=self.node.level,
            duration_s=self.node.duration_s,
            gpus=[_tested(gpu) for gpu in self.node.first.gpus],
            series=[_series(group, items, indices) for group, items in groups.items()],
        )


def compare(nodes: Sequence[Node], baselines: Baselines) -> dict[str, Compared]:
    rated, agreed = speed.rate(nodes, baselines), checksums.compare(nodes, baselines)
    return {
        node.host: Compared(node, rated[node.host], [*findings.of_node(node, rated[node.host]), *agreed[node.host]])
        for node in nodes
    }


def remember(compared: Mapping[str, Compared], baselines: Baselines) -> None:
    """Adds what has passed to the baselines. A result that was slow must not excuse the next, or a peer's."""
    for host, own in compared.items():
        # While one GPU stands still, the others have its share of the power and the cooling.
        if any(map(is_bad, [*own.node.first.findings, *own.node.retest.findings])):
            continue
        for item in own.rated:
            stored, device = baselines["figures"].setdefault(speed.key(item.reading.group), {}), item.reading.device
            if item.status == "pass":
                best = max(item.reading.value, stored[device]["best"] if device in stored else 0)
                stored[device] = Baseline(host=host, last=item.reading.value, best=best)
        odd = {slot for item in own.findings if item["check"] == checksums.CHECK for slot in item.get("devices", ())}
        for gpu in (gpu for gpu in own.node.first.sound_gpus() if gpu["pci_address"] not in odd):
            for precision, checksum in gpu["checksums"].items():
                baselines["checksums"].setdefault(checksums.key(gpu, precision), {})[gpu["uuid"]] = checksum


def _series(group: Group, items: Sequence[Rated], indices: Mapping[str, str]) -> Series:
    peers = items[0].peers
    return Series(
        figure=group.figure,
        model=group.model,
        conditions=group.conditions,
        median=peers and round(peers.median, 2),
        warn_below=peers and round(peers.warn_below, 2),
        fail_below=peers and round(peers.fail_below, 2),
        gpus=[">".join(indices[slot] for slot in item.reading.slots) for item in items],
        values=[item.reading.value for item in items],
        retests=[item.retest for item in items],
        earlier=[item.baseline["last"] if item.baseline else None for item in items],
        statuses=[item.status for item in items],
    )


def _tested(gpu: GpuResult) -> TestedGpu:
    telemetry = gpu["telemetry"]
    return TestedGpu(
        index=gpu["index"],
        name=gpu["name"],
        pci_address=gpu["pci_address"],
        uuid=gpu["uuid"],
        serial=gpu["serial"],
        vbios=gpu["vbios_version"],
        cublas=gpu["libraries"].get("cublas"),
        power_limit_w=gpu["power_limit_w"],
        max_power_w=telemetry["max_power_w"],
        max_temperature_c=telemetry["max_temperature_c"],
        min_sm_clock_mhz=telemetry["min_sm_clock_mhz"],
        memory_tested_mib=gpu["memory_tested_mib"],
        products=sum(gpu["products"].values()),
        wrong_words=sum(gpu["wrong"].values()),
        stopped=gpu["stopped_because"],
    )
