"""A verdict in the text format of Prometheus. The report's metrics may be served beside these, and lack `watch_`."""

from __future__ import annotations

import calendar
import time
from typing import Any, Dict, Iterator, Mapping, Optional, Tuple, cast

from .._core.files import HEADER
from .._core.findings import Finding, is_bad, is_raised
from . import confirmation, harm
from . import verdict as verdicts
from .quarantine import BREAKER
from .verdict import Verdict

PREFIX = "gpufleet_watch_"
HELP = {
    "healthy": "Whether no check failed or was unknown. It holds only until the verdict's expiry.",
    "paused": "Whether the checks were left out because an upgrade or a stress test has the node.",
    "checked_timestamp_seconds": "When the verdict was made.",
    "expiry_timestamp_seconds": "When the verdict goes stale.",
    "boot_timestamp_seconds": "When the node booted.",
    "quarantined": "Whether the node is in quarantine.",
    "quarantined_since_timestamp_seconds": "When the node's quarantine began.",
    "held_in_service": "Whether the breaker keeps the node in service in spite of a confirmed fault.",
    "gpus": "The GPUs that nvidia-smi listed.",
    "cause_info": "The cause of a confirmed fault that would hurt a job.",
    "reboots_outlived": "The reboots that have not cured a confirmed fault, once they call for a new part.",
    "finding_info": "A finding that is raised and not waived.",
    "waived_finding_info": "A waived finding, with the status that it would have.",
    "series_left_out": "Series that are not in this file because their metric has too many.",
}
#: For each metric. A node whose every GPU and adapter fails several checks stays below it.
MAX_SERIES = 200
_MAX_LABEL_LENGTH = 120

_Sample = Tuple[str, Dict[str, str], Optional[float]]


def render(verdict: Verdict) -> str:
    series: dict[str, dict[str, float]] = {name: {} for name in HELP}
    for name, labels, value in (*_of_the_node(verdict), *_of_the_faults(verdict), *_of_the_findings(verdict)):
        if value is not None:
            # A repeated series would make node_exporter report an error at every scrape.
            series[name].setdefault(_labels(labels), value)
    series["series_left_out"][""] = sum(max(len(values) - MAX_SERIES, 0) for values in series.values())
    lines = [f"# {HEADER}"]
    for name, values in series.items():
        if values:
            lines += [f"# HELP {PREFIX}{name} {HELP[name]}", f"# TYPE {PREFIX}{name} gauge"]
            lines += [f"{PREFIX}{name}{labels} {round(value)}" for labels, value in values.items()][:MAX_SERIES]
    return "\n".join(lines) + "\n"


def _of_the_node(verdict: Verdict) -> Iterator[_Sample]:
    booted_s = time.time() - verdicts.uptime_s()
    # What the schedulers said is kept until they are asked again, which they are not during a pause.
    is_held = bool(verdict.cause) and any(item["check"] == BREAKER for item in verdict.scheduler_findings)
    yield "healthy", {}, verdict.is_healthy
    yield "paused", {}, verdict.is_paused
    yield "checked_timestamp_seconds", {}, _seconds(verdict.checked or "")
    yield "expiry_timestamp_seconds", {}, booted_s + verdict.expires_s
    yield "boot_timestamp_seconds", {}, booted_s
    yield "quarantined", {}, bool(verdict.quarantine)
    yield "held_in_service", {}, is_held
    if verdict.quarantine:
        yield "quarantined_since_timestamp_seconds", {}, _seconds(verdict.quarantine["since"])
    if verdict.facts:
        yield "gpus", {}, len(verdict.facts.get("gpus", ()))


def _of_the_faults(verdict: Verdict) -> Iterator[_Sample]:
    """Only confirmed ones, since a link that has been repaired is still down for a while after the boot."""
    for item in harm.harmful(verdict.findings):
        if confirmation.is_confirmed(item, verdict.due_s):
            yield from (("cause_info", part, 1) for part in _parts(harm.root(item, verdict.findings)))
            yield from (("reboots_outlived", part, item.get("reboots_outlived")) for part in _parts(item))


def _of_the_findings(verdict: Verdict) -> Iterator[_Sample]:
    """Warnings come last, so they are the first to be left out."""
    for item in sorted(filter(is_raised, verdict.all_findings()), key=is_bad, reverse=True):
        waiver = cast(Mapping[str, Any], item).get("waiver")
        name, status = ("waived_finding_info", waiver["status"]) if waiver else ("finding_info", item["status"])
        yield from ((name, {**part, "status": status}, 1) for part in _parts(item))


def _parts(item: Finding) -> list[dict[str, str]]:
    """Without what was found: a figure in a label would make a new series at each pass."""
    return [{"check": item["check"], "device": device} for device in item.get("devices") or [item["subject"]]]


def _labels(labels: Mapping[str, str]) -> str:
    pairs = ",".join(f'{name}="{_escaped(text)}"' for name, text in labels.items())
    return f"{{{pairs}}}" if pairs else ""


def _escaped(text: str) -> str:
    printable = "".join(letter if letter.isprintable() else " " for letter in text[:_MAX_LABEL_LENGTH])
    return printable.replace("\\", "\\\\").replace('"', '\\"')


def _seconds(moment: str) -> float | None:
    try:
        return calendar.timegm(time.strptime(moment, "%Y-%m-%dT%H:%M:%SZ"))
    except ValueError:
        return None
