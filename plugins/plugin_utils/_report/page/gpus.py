"""The GPUs that are not usable: a row for each that is missing or faulty, and one for nodes with a common reason."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple, get_args

from .. import capacity
from ..model import Entry, NodeGpus, NodeReport, Report, Slot, Unusable
from .hosts import Hosts, hosts


class Row(NamedTuple):
    reason: Unusable
    hosts: Hosts
    gpus: int
    checks: str = ""
    slot: Slot | None = None
    #: The most that one of its findings has outlived.
    reboots: int = 0


def rows(report: Report) -> list[Row]:
    nodes = {node["name"]: node for node in report["nodes"]}
    single: list[Row] = []
    shared: dict[tuple[Unusable, str], dict[str, int]] = {}
    for host, gpus in report["gpus"]["nodes"].items():
        own = list(_of_slots(host, gpus, nodes.get(host)))
        single += own
        for reason, count in gpus["unusable"].items():
            if (rest := count - sum(row.reason == reason for row in own)) > 0:
                checks = _checks(capacity.stopping(nodes[host])) if reason == "node_fault" else ""
                shared.setdefault((reason, checks), {})[host] = rest
    folded = [Row(reason, hosts(counts), sum(counts.values()), checks) for (reason, checks), counts in shared.items()]
    reasons = get_args(Unusable)
    return sorted([*single, *folded], key=lambda row: reasons.index(row.reason))


def _of_slots(host: str, gpus: NodeGpus, node: NodeReport | None) -> Iterator[Row]:
    for slot in gpus["slots"] if gpus["unusable"] else ():
        findings = capacity.blaming(node, slot) if node else []
        if slot["is_missing"] or findings:
            reboots = max((item.get("reboots_outlived", 0) for item in findings), default=0)
            yield Row("missing" if slot["is_missing"] else "faulty", hosts([host]), 1, _checks(findings), slot, reboots)


def _checks(findings: Iterable[Entry]) -> str:
    """The causes, without their effects."""
    return ", ".join(dict.fromkeys(item.get("follows_from", item)["check"] for item in findings))
