"""From the nodes of a play to the files that describe them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...module_utils._node.node import Node
from .._core.host_list import host_list
from .._core.inventory import GROUPS
from .._lock.binding import target_name
from .._run.run_state import RunState
from .._stack import unmanaged
from . import clients, traits, variables, vote

_ADOPTED: dict[str, Any] = {"gpufleet_adopted": True}
_UNMANAGED = "gpufleet_unmanaged"


@dataclass(frozen=True)
class Adoption:
    outcome: vote.Outcome
    files: dict[Path, dict[str, Any]]
    #: The hosts that the lock is taken from, each with the settings that adoption adds for it.
    models: dict[str, dict[str, Any]]
    #: Why each component is left to someone else.
    notes: list[str]


def adopt(runs: Mapping[str, RunState], folder: Path, is_whole: bool) -> Adoption:
    """What the site has set itself stays as it is. `is_whole` says that every GPU node has been read."""
    nodes = {host: run.node.without_gpus(run.setting("gpufleet_ignored_gpus")) for host, run in runs.items()}
    outcome = vote.take({host: node for host, node in nodes.items() if runs[host].plan["is_gpu_node"]})
    group = variables.locate(folder / "group_vars", "gpu_nodes")
    before = variables.adopted(group)
    wanted = {
        host: {**_ADOPTED, **_unclaimed(usual, runs[host]), **traits.LEFT_ALONE}
        for host, usual in outcome.settings.items()
    }
    wanted |= {host: _ADOPTED for host, run in runs.items() if not run.plan["is_gpu_node"]}
    following = []
    for host in (host for host, run in runs.items() if run.is_client):
        versions, unlike = clients.own_settings(
            nodes[host], list(outcome.settings.values()) or ([before] if before else [])
        )
        wanted[host] = {} if clients.is_bare(nodes[host]) else {**_ADOPTED, **_unclaimed(versions, runs[host])}
        if versions:
            wanted[host].setdefault(_UNMANAGED, [])
        else:
            following.append(host)
        outcome.findings[host] += unlike
        outcome.distances[host] += len(unlike)
    own = {host: variables.locate(folder / "host_vars", host) for host in wanted}
    theirs = {host: _set_by_site(runs[host], {**before, **variables.adopted(own[host])}) for host in wanted}
    shared = next((wanted[host] for host in outcome.settings), before)
    if before and not is_whole and _gpus(before) != _gpus(shared):
        shared = before
    else:
        # The group's file would outrank a variable that the site has in the inventory file, or for a parent group.
        outranked = {name for host in outcome.settings for name in theirs[host] - variables.stated(own[host])}
        shared = {name: value for name, value in shared.items() if name not in outranked}
    files, kinds = {group: shared}, defaultdict(list)
    for host, found in wanted.items():
        inherited = shared if host in outcome.settings else {}
        names = (name for name in {**inherited, **found} if name not in theirs[host])
        files[own[host]] = {name: found.get(name) for name in names if found.get(name) != inherited.get(name)}
        groups = (name in runs[host].variables["group_names"] for name in GROUPS)
        kinds[target_name(nodes[host]), repr(found) if runs[host].is_client else "", *groups].append(host)
    models = vote.models(outcome, kinds.values())
    gains = {host: {name: value for name, value in wanted[host].items() if name not in theirs[host]} for host in models}
    # The files that have just been written are not yet in the run's variables.
    of_gpu_nodes = next((gains[host] for host in models if host in outcome.settings), {})
    for host in (host for host in models if runs[host].is_client):
        taken = {name: of_gpu_nodes[name] for name in traits.OF_LIBRARIES if name in of_gpu_nodes}
        given = taken if host in following else dict.fromkeys(traits.OF_LIBRARIES)
        gains[host] = {name: value for name, value in given.items() if name not in theirs[host]} | gains[host]
    return Adoption(outcome, files, gains, _notes(files, nodes))


def _unclaimed(usual: Mapping[str, Any], run: RunState) -> dict[str, Any]:
    """What the site itself installs from a runfile or an archive is not someone else's."""
    theirs = [name for name in usual.get(_UNMANAGED, ()) if not unmanaged.is_claimed(name, run.plan["settings"])]
    return {name: value for name, value in {**usual, _UNMANAGED: theirs}.items() if name != _UNMANAGED or theirs}


def _notes(files: Mapping[Path, Mapping[str, Any]], nodes: Mapping[str, Node]) -> list[str]:
    written = {name for found in files.values() for name in found.get(_UNMANAGED) or ()}
    hosts = defaultdict(list)
    for host, node in nodes.items():
        for name, reason in traits.left_alone(node).items():
            hosts[name, reason].append(host)
    return [
        f"{host_list(names)}: {name} is in {_UNMANAGED}, to be verified and left alone, since {reason}."
        for (name, reason), names in hosts.items()
        if name in written
    ]


def _set_by_site(run: RunState, ours: Mapping[str, Any]) -> set[str]:
    """The variables that the site sets itself, including adopted ones whose value it has overridden."""
    return {name for name in run.variables if name not in ours or run.variables[name] != ours[name]}


def _gpus(settings: Mapping[str, Any]) -> Any:
    return settings.get("gpufleet_hardware", {}).get("gpu_ids")
