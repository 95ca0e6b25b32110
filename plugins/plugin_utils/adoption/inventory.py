"""From the nodes of a play to the files that describe them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..inventory import GROUPS
from ..lock.binding import target_name
from ..run_state import RunState
from . import traits, variables, vote


@dataclass(frozen=True)
class Adoption:
    outcome: vote.Outcome
    files: dict[Path, dict[str, Any]]
    #: For each host that the lock is taken from, the settings that it gains.
    models: dict[str, dict[str, Any]]


def adopt(runs: Mapping[str, RunState], folder: Path) -> Adoption:
    """What the site has set itself stays as it is."""
    nodes = {host: run.node.without_gpus(run.setting("gpufleet_ignored_gpus")) for host, run in runs.items()}
    outcome = vote.take({host: node for host, node in nodes.items() if runs[host].plan["is_gpu_node"]})
    group = variables.locate(folder / "group_vars", "gpu_nodes")
    ours, gains = variables.adopted_names(group), {}
    files: dict[Path, dict[str, Any]] = {}
    for host, usual in outcome.settings.items():
        own = variables.locate(folder / "host_vars", host)
        theirs = {name for name in runs[host].variables if name not in ours} - variables.adopted_names(own)
        wanted = {"gpufleet_adopted": True, **usual, **traits.LEFT_ALONE}
        gains[host] = {name: value for name, value in wanted.items() if name not in theirs}
        shared = files.setdefault(group, gains[host])
        names = (name for name in {**shared, **gains[host]} if name not in theirs)
        files[own] = {name: gains[host].get(name) for name in names if gains[host].get(name) != shared.get(name)}
    kinds = defaultdict(list)
    for host, node in nodes.items():
        kinds[f"{target_name(node)} {[name for name in GROUPS if name in runs[host].variables['group_names']]}"].append(
            host
        )
    return Adoption(outcome, files, {host: gains.get(host, {}) for host in vote.models(outcome, kinds)})
