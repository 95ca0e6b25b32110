"""The verdict on a play's hosts, as the summary words it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ...module_utils._core.findings import DRIFT, UNTESTED, is_bad
from ...module_utils._core.plural import counted
from ...module_utils._uninstall.model import DONE as UNINSTALLED
from .._core.host_list import host_list
from .._run.run_state import RunState
from . import quarantine
from .model import Entry, NodeReport, ShownStanding, WaiverReport

_WORDS: dict[ShownStanding, str] = {
    "ok": "ok",
    "quarantined": "still in quarantine",
    "drifted": "with drift",
    "pending": "with pending work",
    "untested": "not fully tested",
    "failed": "failed",
    "unreachable": "unreachable",
}
#: By the status of the finding that an uninstall ends with.
_UNINSTALLED = {"pass": "uninstalled", "skip": "to be uninstalled"}


@dataclass(frozen=True)
class Fleet:
    nodes: list[NodeReport]
    waivers: list[WaiverReport]
    #: By host, the earlier failures that this run could not clear. They are for the report, and do not fail the run.
    kept: Mapping[str, Sequence[Entry]] = field(default_factory=dict)
    #: Of the stack, and so of no single node.
    remarks: Sequence[str] = ()

    def blocked(self) -> list[str]:
        """The hosts whose findings stop the whole run. An unreachable host does not."""
        return [node["name"] for node in self.nodes if node["standing"] != "unreachable" and _fails(node)]

    def failing(self) -> list[str]:
        return [node["name"] for node in self.nodes if _fails(node)]

    def refusal(self) -> str | None:
        """Why no node may be changed, after preflight."""
        if self.blocked():
            return f"Preflight found blockers on {host_list(self.blocked())}."
        return "No node answered." if len(self.failing()) == len(self.nodes) else None

    def tally(self) -> str:
        quarantined = {node["name"] for node in self.nodes if quarantine.read(node)}
        counts = Counter(
            _uninstalled(node) or _WORDS[quarantine.shown_standing(node, quarantined)] for node in self.nodes
        )
        parts = (f"{counts[word]} {word}" for word in (*_UNINSTALLED.values(), *_WORDS.values()) if counts[word])
        return f"{counted(len(self.nodes), 'node')}: {', '.join(parts)}"

    def shown(self) -> dict[str, list[Entry]]:
        """The findings to print. The changes that `site.yml --check` predicts are in its plan instead."""
        return {
            node["name"]: [item for item in node["findings"] if not _is_predicted_change(item)] for node in self.nodes
        }

    def notes(self) -> list[str]:
        inactive_waivers = [
            f"The waiver of {row['check']} on {host_list(row['hosts'])} "
            + (f"expired on {row['expires']}." if row["state"] == "expired" else "matches no finding.")
            for row in self.waivers
            if row["state"] != "active"
        ]
        unverified = {
            node["name"]: item["found"]
            for node in self.nodes
            for item in node["findings"]
            if (node["standing"], item["check"], item["status"]) == ("untested", UNTESTED, "skip")
            and not _uninstalled(node)
        }
        return [
            *folded({node["name"]: _note(node) for node in self.nodes}),
            *folded(unverified),
            *inactive_waivers,
            *self.remarks,
        ]


def _uninstalled(node: NodeReport) -> str | None:
    statuses = [item["status"] for item in node["findings"] if item["check"] == UNINSTALLED]
    return _UNINSTALLED.get(statuses[0]) if statuses and node["standing"] == "untested" else None


def _note(node: NodeReport) -> str:
    if any(map(_is_predicted_change, node["findings"])):
        return ""
    kernel_statuses = {item["status"] for item in node["findings"] if item["check"] == "cuda.kernel"}
    if "skip" in kernel_statuses:
        return "no CUDA kernel was run" if kernel_statuses == {"skip"} else "the CUDA test skipped some GPUs"
    return ""


def _fails(node: NodeReport) -> bool:
    return any(map(is_bad, node["findings"]))


def _is_predicted_change(item: Entry) -> bool:
    return item["check"].startswith(DRIFT) and item["status"] == "warn" and "waiver" not in item


def folded(lines: Mapping[str, str]) -> list[str]:
    """Takes a line for each host, and merges the hosts whose lines are equal."""
    hosts: dict[str, list[str]] = {}
    for host, line in lines.items():
        hosts.setdefault(line, []).append(host)
    return [f"{host_list(names)}: {line}" for line, names in hosts.items() if line]


def stack_line(run: RunState) -> str:
    """The installed versions, as the package tasks confirmed them, never as the inventory asks for them."""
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
        # Only the site's extra packages have this key. Their versions are not the component's.
        wanted = [item for item in wanted if "any_origin" not in item]
        found = [outcome["packages"].get(item["name"]) for item in wanted] if "packages" in outcome else []
        shown = list(filter(None, found if role == "cuda" else found[:1]))
        if outcome.get("pending") or (role == "nvidia_driver" and "driver" in unpackaged):
            shown = []
        shown += _from_files(run, role)
        if shown:
            parts.append(f"{title} {' and '.join(shown)}")
    return ", ".join(parts)


def _from_files(run: RunState, role: str) -> list[str]:
    files = run.plan.get("files", {})
    if role == "nvidia_driver":
        is_done = run.outcome("nvidia_driver_runfile").get("pending") is False
        return [f"{files['driver']['wanted']['version']} (runfile)"] if is_done else []
    trees = files[role] if files.get(role) and run.outcome(f"{role}_files").get("pending") is False else ()
    return [f"{tree['version']} (in {tree['prefix']})" for tree in trees if tree["state"] == "present"]


def found_line(facts: Mapping[str, Any]) -> str:
    """The GPUs and the versions that were read from a node."""
    gpus = Counter(gpu["name"] for gpu in facts.get("gpus", ()) if gpu["name"])
    titles = {"driver": "driver", "cuda": "CUDA", "cudnn": "cuDNN", "nccl": "NCCL"}
    parts = [f"{count} x {name}" for name, count in gpus.items()]
    versions = {**facts, "cuda": " and ".join(filter(None, [facts.get("cuda"), *facts.get("other_toolkits", ())]))}
    return ", ".join([*parts, *(f"{title} {versions[key]}" for key, title in titles.items() if versions.get(key))])
