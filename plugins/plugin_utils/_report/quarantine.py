"""The nodes that their own watch has taken out of service."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence

from .._run.run_state import RunState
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
    earlier: Mapping[str, Quarantined],
    readings: Iterable[NodeReport],
    hosts: Sequence[str],
    ended: Collection[str] = (),
) -> dict[str, Quarantined]:
    """Of the `hosts`. A quarantine outlasts the watch, so it ends only on the word of the watch or of the scheduler."""
    known: dict[str, Quarantined | None] = {**earlier}
    known |= {node["name"]: read(node) for node in readings if "watch" in node["facts"]}
    return {host: record for host in hosts if host not in ended and (record := known.get(host))}


def has_ended(run: RunState) -> bool:
    """Whether resume.yml has lifted it, or has found that someone else did."""
    is_released = run.outcome("health_watch_release").get("is_released") and not run.check_mode
    return bool(is_released) or run.outcome("health_watch_query").get("is_quarantined") is False


def shown_standing(node: NodeReport, quarantined: Collection[str]) -> ShownStanding:
    return "quarantined" if node["standing"] == "ok" and node["name"] in quarantined else node["standing"]


def shown_standings(report: Report) -> dict[str, ShownStanding]:
    quarantined = report.get("quarantined", {})
    return {node["name"]: shown_standing(node, quarantined) for node in report["nodes"]}
