"""The parts of the fleet's report that rest on the one before it: quarantines, GPUs and changes.

They are kept by host beside `nodes`, so they outlast a result that says nothing, such as that of a node that is down.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from ...module_utils._core.plural import counted
from .._core.host_list import host_list
from .._run.run_state import RunState
from .._settings import loader
from . import capacity, changes, quarantine, states
from .model import History, NodeGpus, NodeReport, Report

_HARDWARE = "gpufleet_hardware"


@dataclass(frozen=True)
class Run:
    id: str
    #: What it found on each of its hosts.
    readings: Mapping[str, NodeReport]
    #: The hosts whose earlier result the report keeps, although the run may have read them.
    kept: Collection[str] = ()
    states: Mapping[str, RunState] = field(default_factory=dict)
    gpu_nodes: Collection[str] = ()
    typed_hardware: Callable[[str], Any] = lambda _host: None


def added(report: Report, earlier: Report | None, run: Run) -> Report:
    if earlier and "history" not in earlier:
        # An older release wrote it. Its nodes are all that it remembers.
        earlier = added(earlier, None, Run("", {node["name"]: node for node in earlier["nodes"]}))
    hosts = [node["name"] for node in report["nodes"]]
    quarantined = earlier.get("quarantined", {}) if earlier else {}
    ended = [host for host, state in run.states.items() if quarantine.has_ended(state)]
    report = {**report, "quarantined": quarantine.updated(quarantined, run.readings.values(), hosts, ended)}
    gpus = earlier["gpus"]["nodes"] if earlier and "gpus" in earlier else {}
    report["gpus"] = capacity.total(_gpus(report, gpus, run))
    report["history"] = _history(report, earlier["history"] if earlier else {}, run)
    report["changes"] = changes.of_run(run.id, report["history"])
    return report


def lines(report: Report) -> list[str]:
    """For the printed summary. A run that has checked no node has nothing to say of the fleet's GPUs."""
    found = [f"In quarantine: {host_list(report['quarantined'])}."] if report.get("quarantined") else []
    if "changes" not in report or not (report["changes"]["compared"] or report["changes"]["first_checked"]):
        return found
    gpus, changed = report["gpus"], changes.changed_hosts(report["changes"])
    if gpus["expected"]:
        uncounted = f", and {counted(len(gpus['uncounted']), 'node')} not counted" if gpus["uncounted"] else ""
        found.append(f"Usable GPUs in the fleet: {gpus['usable']} of {gpus['expected']}{uncounted}.")
    if changed:
        found.append(f"The report lists what is different on {counted(len(changed), 'node')} since the last one.")
    return found


def _gpus(report: Report, earlier: Mapping[str, NodeGpus], run: Run) -> dict[str, NodeGpus]:
    nodes, gpu_nodes = {node["name"]: node for node in report["nodes"]}, set(map(str, run.gpu_nodes))
    of_peers, found = capacity.of_peers(list(run.readings.values())), {}
    for host in dict.fromkeys([*nodes, *report["left_out"]]):
        node = nodes.get(host)
        if host in gpu_nodes or (node and node.get("is_gpu_node", True) and (node["facts"] or host in earlier)):
            given = _given(run.states.get(host))
            gpus = capacity.owned(earlier.get(host), run.readings.get(host), given, of_peers.get(host, 0))
            if not gpus["expected"]:
                gpus["expected"] = _gpu_count(loader.load({_HARDWARE: run.typed_hardware(host)})[0][_HARDWARE]) or 0
            found[host] = capacity.with_counts(gpus, node, host in report["quarantined"])
    return found


def _given(run: RunState | None) -> capacity.Given:
    if not run:
        return capacity.Given()
    found = len(run.plan.get("node", {}).get("gpus", ()))
    return capacity.Given(_gpu_count(run.setting(_HARDWARE)), found, run.setting("gpufleet_ignored_gpus") or ())


def _gpu_count(profile: Mapping[str, Any] | None) -> int | None:
    return profile["gpu_count"] if profile else None


def _history(report: Report, earlier: Mapping[str, History], run: Run) -> dict[str, History]:
    history = {}
    for node in report["nodes"]:
        host, old = node["name"], earlier.get(node["name"])
        if host in run.readings and host not in run.kept and states.is_result(node):
            before = old and (old["before"] if old["run"] == run.id else old["latest"])
            slots = report["gpus"]["nodes"][host]["slots"] if host in report["gpus"]["nodes"] else []
            latest = states.state(node, slots, report["quarantined"].get(host), before, _steps(run.states.get(host)))
            history[host] = History(run=run.id, latest=latest, before=before)
        elif old:
            history[host] = old
    return history


def _steps(run: RunState | None) -> set[str]:
    outcomes = run.outcomes() if run else {}
    return {step for step, outcome in outcomes.items() if not outcome.get("skipped")}
