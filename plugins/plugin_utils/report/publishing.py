"""From a play's outcome to the files in the report's folder."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ...module_utils.errors import GpufleetError
from ..run_state import RunState
from ..settings import loader
from ..settings.values import NONE
from . import store
from .model import FORMAT, Bandwidth, CopyFigure, Report
from .summary import Fleet

SETTINGS = ("gpufleet_report_dir", "gpufleet_report_note")


@dataclass(frozen=True)
class Destination:
    folder: store.Folder
    cluster: str
    note: str | None


def destination(typed: Mapping[str, Any], inventory_sources: Sequence[str]) -> Destination | None:
    """From the inventory and not from a plan, since no node may have answered."""
    settings, problems = loader.load(typed)
    if problems:
        raise GpufleetError(f"{problems[0]['subject']} must be {problems[0]['expected']}.", problems[0]["remedy"])
    cluster, folder = store.cluster_name(inventory_sources), settings["gpufleet_report_dir"]
    if folder == NONE:
        return None
    return Destination(store.Folder(folder or f"reports/{cluster}"), cluster, settings["gpufleet_report_note"])


def publish(
    to: Destination, fleet: Fleet, runs: Mapping[str, RunState], playbook: str, gpu_nodes: Sequence[str]
) -> None:
    to.folder.add_figures("all_reduces", {host: _all_reduces(run) for host, run in runs.items()})
    known = to.folder.add_figures("copies", {host: _copies(run) for host, run in runs.items()})
    report = Report(
        format=FORMAT,
        created=store.now(),
        playbook=playbook,
        cluster=to.cluster,
        note=to.note,
        left_out=[str(host) for host in gpu_nodes if host not in runs],
        counts=fleet.counts(),
        nodes=fleet.nodes,
        waivers=fleet.waivers,
        bandwidth=Bandwidth(
            rails={host: known["rails"][host] for host in runs if host in known["rails"]},
            copies={host: known["copies"][host] for host in runs if host in known["copies"]},
            all_reduces={host: tests for host, tests in known.get("all_reduces", {}).items() if host in runs},
        ),
    )
    to.folder.publish(report)


def _all_reduces(run: RunState) -> list[dict[str, Any]]:
    return [dict(outcome["figure"]) for outcome in run.outcomes().values() if outcome.get("figure")]


def _copies(run: RunState) -> list[dict[str, Any]]:
    gpus = run.outcome("verify_cuda").get("gpus") or ()
    figures = [{name: gpu[name] for name in CopyFigure.__annotations__} for gpu in gpus]
    return figures if any(gpu["host_to_device_gbytes_per_s"] is not None for gpu in gpus) else []
