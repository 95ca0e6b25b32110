"""The nodes that their own watch has taken out of service."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence

from .model import NodeReport, Quarantined, Report, ShownStanding

CHECK = "watch.quarantine"


def read(node: NodeReport) -> Quarantined | None:
    watch = node["facts"].get("watch")
    if not watch or not watch["quarantine"]:
        return None
    own = watch["quarantine"]
    confirmed = node.get("checked", own["since"])
    return Quarantined(since=own["since"], reason=own["reason"], schedulers=own["schedulers"], confirmed=confirmed)


def updated(
    earlier: Mapping[str, Quarantined], readings: Iterable[NodeReport], hosts: Sequence[str]
) -> dict[str, Quarantined]:
    """Of the `hosts`. A quarantine ends only when the node has been read, and says so or has no watch any more."""
    known: dict[str, Quarantined | None] = {**earlier}
    known |= {node["name"]: read(node) for node in readings if _is_read(node)}
    return {host: record for host in hosts if (record := known.get(host))}


def _is_read(node: NodeReport) -> bool:
    own = (item for item in node["findings"] if item["check"].partition(".")[0] == "watch")
    is_unanswered = any(item["status"] == "unknown" or "unread" in item for item in own)
    return "watch" in node["facts"] or (bool(node["facts"]) and not is_unanswered)


def shown_standing(node: NodeReport, quarantined: Collection[str]) -> ShownStanding:
    return "quarantined" if node["standing"] == "ok" and node["name"] in quarantined else node["standing"]


def shown_standings(report: Report) -> dict[str, ShownStanding]:
    quarantined = report.get("quarantined", {})
    return {node["name"]: shown_standing(node, quarantined) for node in report["nodes"]}
