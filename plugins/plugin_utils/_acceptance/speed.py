"""Compares each reading with those of like GPUs, and with the same GPU's earlier ones."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ...module_utils._core.findings import Status
from . import reference
from .figures import FIGURES, Group, Node, Reading, readings
from .model import Baseline, Baselines
from .reference import Reference

WORST_FIRST: tuple[Status, ...] = ("fail", "unknown", "warn", "pass")


class Rated(NamedTuple):
    reading: Reading
    retest: float | None
    #: None where it is the only one of its group.
    peers: Reference | None
    #: Where no other node is of its group: the same model on all nodes, under whatever conditions.
    unlike_peers: Reference | None
    baseline: Baseline | None
    by_peers: Status
    by_baseline: Status

    @property
    def status(self) -> Status:
        return min(self.by_peers, self.by_baseline, key=WORST_FIRST.index)

    @property
    def has_other_nodes(self) -> bool:
        return self.peers is not None and len(self.peers.hosts) > 1


@dataclass(frozen=True)
class _References:
    like: dict[Group, Reference]
    #: By figure and model.
    loose: dict[tuple[str, str], Reference]


def key(group: Group) -> str:
    return "\t".join(group)


def rate(nodes: Sequence[Node], baselines: Baselines) -> dict[str, list[Rated]]:
    first = {node.host: list(readings(node, node.first)) for node in nodes}
    references, rated = _references(first, baselines), {}
    for node in nodes:
        retests = {(item.group.figure, item.device): item.value for item in readings(node, node.retest)}
        rated[node.host] = [
            _rate(item, retests.get((item.group.figure, item.device)), references, baselines)
            for item in first[node.host]
        ]
    return rated


def _references(first: dict[str, list[Reading]], baselines: Baselines) -> _References:
    """The stored results stand in for the nodes that are not in this run, so that one node can be tested alone."""
    like: dict[Group, list[tuple[str, float]]] = defaultdict(list)
    for host, items in first.items():
        for item in items:
            like[item.group].append((host, item.value))
    tested = {item.device for items in first.values() for item in items}
    loose: dict[tuple[str, str], list[tuple[str, float]]] = {group[:2]: [] for group in like}
    for name, devices in baselines["figures"].items():
        group = Group(*name.split("\t", 2))
        if group in like:
            others = (item for device, item in devices.items() if device not in tested and item["host"] not in first)
            like[group] += [(item["host"], item["last"]) for item in others]
        elif group[:2] in loose:
            loose[group[:2]] += [(item["host"], item["last"]) for item in devices.values()]
    for group, values in like.items():
        loose[group[:2]] += values
    return _References(
        {group: reference.of(values, FIGURES[group.figure].spread) for group, values in like.items()},
        {name: reference.of(values, FIGURES[name[0]].spread) for name, values in loose.items()},
    )


def _rate(item: Reading, retest: float | None, references: _References, baselines: Baselines) -> Rated:
    peers, loose = references.like[item.group], references.loose[item.group[:2]]
    unlike = loose if len(peers.hosts) == 1 and loose.devices > peers.devices else None
    baseline, spread = baselines["figures"].get(key(item.group), {}).get(item.device), FIGURES[item.group.figure].spread
    by_baseline: Status = "pass"
    if baseline:
        fail_below = baseline["best"] * (1 - reference.failure_margin(spread, 1))
        by_baseline = _status(item.value, retest, baseline["last"] * (1 - reference.warning_margin(spread)), fail_below)
    by_peers = _status(item.value, retest, peers.warn_below, peers.fail_below)
    return Rated(item, retest, peers if peers.devices > 1 else None, unlike, baseline, by_peers, by_baseline)


def _status(value: float, retest: float | None, warn_below: float, fail_below: float) -> Status:
    """Only a reading that is slow twice fails. One that is slow, and has no retest, is never a pass."""
    if value < fail_below and retest is None:
        return "unknown"
    if retest is not None and max(value, retest) < fail_below:
        return "fail"
    return "warn" if value < max(warn_below, fail_below) or (retest is not None and retest < fail_below) else "pass"
