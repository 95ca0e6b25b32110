"""From a play's outcome to the files in the report's folder."""

from __future__ import annotations

import uuid
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from ...module_utils._core import clock
from ...module_utils._core.errors import GpufleetError
from .._acceptance.model import NodeResult
from .._core.inventory import GROUPS, clients
from .._core.modes import Mode
from .._core.values import NONE
from .._run.run_state import RunState
from .._settings import loader
from . import merging, overview, quarantine, store
from .model import FORMAT, Bandwidth, CopyFigure, Invocation, NodeReport, Report, count
from .summary import Fleet
from .verdict import standing

SETTINGS = ("gpufleet_report_dir", "gpufleet_report_note")
_Figures = TypeVar("_Figures")


@dataclass(frozen=True)
class Destination:
    folder: store.Folder
    cluster: str
    note: str | None
    invocation: Invocation
    #: The same for all that one ansible-playbook writes.
    run: str = field(default_factory=lambda: uuid.uuid4().hex)
    #: A host's gpufleet_hardware as the inventory has it, for a host that the run has no plan of.
    typed_hardware: Callable[[str], Any] = lambda _host: None


class Published(NamedTuple):
    page: Path
    #: What the printed summary says of the whole fleet.
    lines: list[str]


def destination(typed: Mapping[str, Any], inventory_sources: Sequence[str], how: Invocation) -> Destination | None:
    """Where the report goes, or None for no report. It needs only the inventory, since no node may have answered."""
    settings, problems = loader.load(typed)
    if problems:
        raise GpufleetError(f"{problems[0]['subject']} must be {problems[0]['expected']}.", problems[0]["remedy"])
    cluster, folder = store.cluster_name(inventory_sources), settings["gpufleet_report_dir"]
    if folder == NONE:
        return None
    return Destination(store.Folder(folder or f"reports/{cluster}"), cluster, settings["gpufleet_report_note"], how)


def publish(
    to: Destination,
    fleet: Fleet,
    runs: Mapping[str, RunState],
    playbook: str,
    groups: Mapping[str, Sequence[str]],
    untouched: Collection[str] = (),
) -> Published:
    """Updates the run's nodes in the report."""
    to.folder.add_figures("all_reduces", {host: _all_reduces(run) for host, run in runs.items()})
    known = to.folder.add_figures("copies", {host: _copies(run) for host, run in runs.items()})
    created, inventory = clock.now(), [str(host) for group in GROUPS for host in groups.get(group, ())]
    dated: list[NodeReport] = [{**node, "checked": created, "playbook": playbook} for node in fleet.nodes]
    subfolder = _subfolder(playbook, runs)
    tested = _acceptance_results(runs)

    def update(earlier: Report | None) -> Report:
        earlier = earlier if earlier and earlier["cluster"] == to.cluster else None
        nodes = merging.nodes(dated, earlier, inventory, untouched)
        hosts, new = [node["name"] for node in nodes], {node["name"]: node for node in dated}
        kept = {node["name"] for node in nodes if node is not new.get(node["name"])}
        nodes = [node if node["name"] in kept else _with_earlier_failures(node, fleet) for node in nodes]
        report = Report(
            format=FORMAT,
            created=created,
            playbook=playbook,
            cluster=to.cluster,
            note=to.note,
            left_out=[str(host) for host in (*groups.get("gpu_nodes", ()), *clients(groups)) if host not in runs],
            counts=count(nodes),
            nodes=nodes,
            waivers=merging.waivers(fleet.waivers, earlier, kept),
            bandwidth=Bandwidth(
                rails=_only(known["rails"], hosts),
                copies=_only(known["copies"], hosts),
                all_reduces=_only(known.get("all_reduces", {}), hosts),
            ),
            invocation=to.invocation,
        )
        if results := _only({**(earlier.get("acceptance", {}) if earlier else {}), **tested}, hosts):
            report["acceptance"] = results
        if subfolder:
            return {**report, "quarantined": quarantine.updated({}, nodes, hosts)}
        run = overview.Run(to.run, new, kept, runs, groups.get("gpu_nodes", ()), to.typed_hardware)
        return overview.added(report, earlier, run)

    folder = store.Folder(str(to.folder.path / subfolder))
    report = folder.publish(update, node_pages=tested)
    return Published(folder.path / store.PAGE, overview.lines(report))


def stored(to: Destination, playbook: str, runs: Mapping[str, RunState]) -> Report | None:
    """The fleet's report, if this run is to update it."""
    report = None if _subfolder(playbook, runs) else to.folder.stored_report()
    return report if report and report["cluster"] == to.cluster else None


def _with_earlier_failures(node: NodeReport, fleet: Fleet) -> NodeReport:
    if not fleet.kept.get(node["name"]):
        return node
    findings = [*node["findings"], *fleet.kept[node["name"]]]
    return {**node, "findings": findings, "standing": standing(findings)}


def _subfolder(playbook: str, runs: Mapping[str, RunState]) -> str:
    """The subfolder for a run that does not say whether nodes are healthy, and so stays out of the fleet's report."""
    if playbook in ("preflight", "fabric"):
        return playbook
    is_dry_run = playbook not in ("audit", "verify") and any(run.check_mode for run in runs.values())
    return "check" if is_dry_run else ""


def _only(figures: Mapping[str, _Figures], hosts: Sequence[str]) -> dict[str, _Figures]:
    return {host: figures[host] for host in hosts if host in figures}


def _acceptance_results(runs: Mapping[str, RunState]) -> dict[str, NodeResult]:
    """Not those of an upgrade's gate, which may be of a driver that has been rolled back since."""
    outcomes = {host: run.outcome("acceptance_findings") for host, run in runs.items() if not run.check_mode}
    modes = (Mode.ACCEPTANCE, Mode.RESUME)
    return {host: own["result"] for host, own in outcomes.items() if "result" in own and runs[host].mode in modes}


def _all_reduces(run: RunState) -> list[dict[str, Any]]:
    figures = [outcome["figure"] for outcome in run.outcomes().values() if outcome.get("figure")]
    return [dict(figure) for figure in (*figures, *run.outcome("nccl_test_libnccl").get("figures", ()))]


def _copies(run: RunState) -> list[dict[str, Any]]:
    gpus = run.outcome("verify_cuda").get("gpus") or ()
    figures = [{name: gpu[name] for name in CopyFigure.__annotations__} for gpu in gpus]
    return figures if any(gpu["host_to_device_gbytes_per_s"] is not None for gpu in gpus) else []
