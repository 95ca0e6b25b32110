"""Where every host of a play stands."""

from __future__ import annotations

import typing
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any

from ...module_utils.findings import DRIFT, PENDING, UNREACHABLE, UNTESTED, Finding, finding, is_bad
from ...module_utils.health.model import Facts
from ..fleet import outliers
from ..run_state import PLAN, RunState, role_of
from . import drift, waivers
from .model import Entry, NodeReport, Standing, WaiverReport
from .text import host_list

_WORDS: dict[Standing, str] = {
    "ok": "ok",
    "drifted": "with drift",
    "pending": "with pending work",
    "untested": "not fully tested",
    "failed": "failed",
    "unreachable": "unreachable",
}
_MOST_CHARACTERS = 1000


@dataclass(frozen=True)
class Fleet:
    nodes: list[NodeReport]
    waivers: list[WaiverReport]

    def blocked(self) -> list[str]:
        """Hosts with a blocker. One that did not answer stops nobody."""
        return [node["name"] for node in self.nodes if node["standing"] != "unreachable" and _fails(node)]

    def failing(self) -> list[str]:
        return [node["name"] for node in self.nodes if _fails(node)]

    def counts(self) -> dict[Standing, int]:
        found = Counter(node["standing"] for node in self.nodes)
        return {standing: found[standing] for standing in typing.get_args(Standing)}

    def tally(self) -> str:
        counts, total = self.counts(), len(self.nodes)
        parts = (f"{counts[standing]} {word}" for standing, word in _WORDS.items() if counts[standing])
        return f"{total} node{'s' * (total != 1)}: {', '.join(parts)}"

    def shown(self) -> dict[str, list[Entry]]:
        """Drift that only warns is what --diff shows, and gets one line instead."""
        return {node["name"]: [item for item in node["findings"] if not _is_foreseen(item)] for node in self.nodes}

    def notes(self) -> list[str]:
        lines = {}
        for node in self.nodes:
            roles = dict.fromkeys(item["check"].removeprefix(DRIFT) for item in filter(_is_foreseen, node["findings"]))
            is_spared = any((item["check"], item["status"]) == ("cuda.kernel", "skip") for item in node["findings"])
            lines[node["name"]] = f"drift in {', '.join(roles)}" if roles else "no CUDA kernel was run" * is_spared
        idle = [
            f"The waiver of {row['check']} on {host_list(row['hosts'])} "
            + (f"expired on {row['expires']}." if row["state"] == "expired" else "matches no finding.")
            for row in self.waivers
            if row["state"] != "active"
        ]
        return [*folded(lines), *idle]


def _fails(node: NodeReport) -> bool:
    return any(map(is_bad, node["findings"]))


def _is_foreseen(item: Entry) -> bool:
    return item["check"].startswith(DRIFT) and item["status"] == "warn" and "waiver" not in item


def folded(lines: Mapping[str, str]) -> list[str]:
    """One line for the hosts that have the same."""
    hosts: dict[str, list[str]] = {}
    for host, line in lines.items():
        hosts.setdefault(line, []).append(host)
    return [f"{host_list(names)}: {line}" for line, names in hosts.items() if line]


def gather(runs: Mapping[str, RunState], active: Sequence[str], playbook: str, today: date) -> Fleet:
    """`playbook` is preflight, whose blockers no waiver lifts, or site, audit, verify or fabric."""
    still_running, ledger = set(active), waivers.Ledger(today)
    findings = {host: _findings(run, host in still_running, playbook) for host, run in runs.items()}
    health = {host: run.outcome("verify_health") for host, run in runs.items()}
    verdicts = outliers.compare(
        [
            outliers.Peer(host, read["facts"], findings[host], read["pins"], runs[host].setting("gpufleet_hardware"))
            for host, read in health.items()
            if "facts" in read
        ]
    )
    nodes = []
    for host, run in runs.items():
        verdict = verdicts.get(host)
        granted = run.setting("verify_waivers") or () if playbook != "preflight" else ()
        entries = ledger.apply(host, [*findings[host], *(verdict.findings if verdict else ())], granted)
        nodes.append(
            NodeReport(
                name=host,
                standing=_standing(entries),
                findings=entries,
                facts=health[host].get("facts") or Facts(),
                peers=verdict.peers if verdict else None,
                outliers=verdict.outliers if verdict else [],
            )
        )
    # Only a run that made every check can tell that a waiver is idle.
    return Fleet(nodes, ledger.report() if verdicts else [])


def _findings(run: RunState, is_running: bool, playbook: str) -> list[Finding]:
    found, troubles = run.findings(), list(_troubles(run, is_running))
    if playbook in ("verify", "audit"):
        found = [{**item, "status": "fail"} if item["check"] == PENDING else item for item in found]
    if playbook == "audit":
        found += drift.audited(run, is_whole=not troubles)
    elif playbook == "site" and run.check_mode:
        found += drift.findings(run, "warn")
    return [*found, *troubles]


def _troubles(run: RunState, is_running: bool) -> Iterator[Finding]:
    results: dict[str, Mapping[str, Any]] = {PLAN: run.plan, **run.outcomes()}
    silent = next((result for result in results.values() if result.get(UNREACHABLE)), None)
    errors = {name: result for name, result in results.items() if result.get("failed")}
    if silent:
        # ssh's last words are the cause, and those before them name the host, which would keep like findings apart.
        cause = str(silent.get("msg") or "").strip().rpartition("\n")[2].rpartition(": ")[2][:_MOST_CHARACTERS]
        found = f"It did not answer{cause and ': '}{cause.rstrip('.')}."
        yield finding(UNREACHABLE, "unknown", "unreachable", "", found, "Check its power, its network and its sshd.")
    elif errors:
        for name, result in errors.items():
            found = str(result.get("msg") or "See the failed task above.").strip()[:_MOST_CHARACTERS]
            yield finding("error", "unknown", f"stopped by an error in {role_of(name)}", found=found)
    elif not is_running:
        yield finding("error", "unknown", "stopped by an error", found="See the failed task above.")


def _standing(items: Sequence[Entry]) -> Standing:
    checks = {item["check"] for item in items if "waiver" not in item}
    if UNREACHABLE in checks:
        return "unreachable"
    if any(is_bad(item) and item["check"] != PENDING and not item["check"].startswith(DRIFT) for item in items):
        return "failed"
    if any(check.startswith(DRIFT) for check in checks):
        return "drifted"
    return "pending" if PENDING in checks else "untested" if UNTESTED in checks else "ok"


def stack_line(run: RunState) -> str:
    """From what the package tasks confirmed, never from what was asked for."""
    parts, unpackaged = [], (run.plan.get("stack") or {}).get("unpackaged", ())
    for role, title in (
        ("nvidia_driver", "driver"),
        ("cuda", "CUDA"),
        ("cudnn", "cuDNN"),
        ("nccl", "NCCL"),
        ("container_toolkit", "container toolkit"),
        ("dcgm", "DCGM"),
    ):
        outcome = run.outcome(f"{role}_packages")
        wanted = run.plan.get("sets", {}).get(role, {}).get("packages", ())
        found = [outcome["packages"].get(item["name"]) for item in wanted] if "packages" in outcome else []
        shown = list(filter(None, found if role == "cuda" else found[:1]))
        shown = (
            [] if outcome.get("pending") else shown[: 0 if role == "nvidia_driver" and "driver" in unpackaged else None]
        )
        shown += _from_files(run, role)
        if shown:
            parts.append(f"{title} {' and '.join(shown)}")
    return ", ".join(parts)


def _from_files(run: RunState, role: str) -> list[str]:
    files = run.plan.get("files", {})
    if role == "nvidia_driver":
        is_done = run.outcome("nvidia_driver_runfile").get("pending") is False
        return [f"{files['driver']['wanted']['version']} (runfile)"] if is_done else []
    trees = files.get(role, ()) if run.outcome(f"{role}_files").get("pending") is False else ()
    return [f"{tree['version']} (in {tree['prefix']})" for tree in trees if tree["state"] == "present"]


def found_line(facts: Mapping[str, Any]) -> str:
    """What a node was seen to have."""
    gpus = Counter(gpu["name"] for gpu in facts.get("gpus", ()) if gpu["name"])
    titles = {"driver": "driver", "cuda": "CUDA", "cudnn": "cuDNN", "nccl": "NCCL"}
    parts = [f"{count} x {name}" for name, count in gpus.items()]
    return ", ".join([*parts, *(f"{title} {facts[key]}" for key, title in titles.items() if facts.get(key))])
