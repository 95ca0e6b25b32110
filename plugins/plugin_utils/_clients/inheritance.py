"""The settings that a client takes from the GPU nodes, since sites keep them in group_vars/gpu_nodes.

It goes by the inventory alone, so a run that is limited to a client gives it the same settings as any other.
"""

from __future__ import annotations

import contextlib
import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypedDict

from ...module_utils._core.findings import Finding
from .._catalog.components import OF_CLIENTS, component_names
from .._components.general import profile
from .._core.host_list import host_list
from .._core.refusal import refusal
from .._settings import loader

#: The starts of the names that decide what a client gets. If the GPU nodes differ in one, the client must set it.
_SHARED = (
    *("gpufleet_stack", "gpufleet_presets", "gpufleet_unmanaged", "gpufleet_mirror", "gpufleet_lock_file"),
    *("cuda_", "cudnn_", "nccl_version", "nccl_development", "nccl_extra_packages"),
    *("frameworks_environments", "frameworks_prefix", "frameworks_index_url", "frameworks_torch_index_url"),
    *("frameworks_conda", "nfs_client_mounts", "nfs_client_options"),
    *("repositories_manage", "repositories_cuda_", "repositories_proxy", "repositories_username"),
    "repositories_password",
)
_OF_SERVERS = "nfs_server_"
_OF_DEEPOPS = ("cuda_version", "nfs_mounts")
#: These steer the run, or say which driver the client's programs will meet. It takes what most GPU nodes have.
_BY_MAJORITY = (
    *("gpufleet_report_", "gpufleet_dpkg_lock_timeout", "gpufleet_own_variables", "bundle_dir", "upgrade_"),
    *("maintenance_", "frameworks_timeout", "nfs_client_timeout", "nvidia_driver_version", "nvidia_driver_source"),
)
_LIBRARIES = ("cuda_default_version", "cudnn_version", "cudnn_archive", "nccl_version")
#: A client with its own value of a key does not take these. One mirror's login, for one, must not be sent to another.
_GO_WITH = {
    "gpufleet_stack": ("cuda_versions", "cuda_version", *_LIBRARIES),
    "cuda_versions": _LIBRARIES,
    "cuda_version": ("cuda_versions", *_LIBRARIES),
    "cudnn_version": ("cudnn_archive",),
    "nfs_mounts": ("nfs_client_mounts",),
    "gpufleet_mirror": (
        *("gpufleet_mirror_fingerprint", "repositories_username", "repositories_password"),
        *("repositories_cuda_url", "repositories_cuda_key_urls", "repositories_cuda_fingerprints"),
    ),
    "repositories_cuda_url": ("repositories_username", "repositories_password", "repositories_cuda_key_urls"),
    "repositories_username": ("repositories_password",),
}
HARDWARE = "gpufleet_hardware"
#: Stands for a value whose template fails.
UNREADABLE = "(it could not be evaluated)"

#: Those of the named variables that a host sets, evaluated for that host.
Reader = Callable[[str, Iterable[str]], Mapping[str, Any]]


class Kind(TypedDict):
    """GPU nodes that agree on one setting."""

    hosts: list[str]
    is_set: bool
    is_readable: bool


class Survey(TypedDict):
    """It has no values, so no secret, and can be kept in a file."""

    #: For each setting that any GPU node has. The largest kind comes first.
    kinds: dict[str, list[Kind]]
    #: The PCI ids of their GPUs. None if one of them has no profile that says.
    gpu_ids: list[str] | None


@dataclass(frozen=True)
class Inheritance:
    #: For each setting that is taken, the GPU node to read it from.
    sources: dict[str, str] = field(default_factory=dict)
    refusals: list[Finding] = field(default_factory=list)
    #: As in `Survey`. Empty where the inventory has no GPU node.
    gpu_ids: Sequence[str] | None = ()


def names() -> list[str]:
    return [*(name for name in loader.names() if name.startswith((*_SHARED, _OF_SERVERS, *_BY_MAJORITY))), *_OF_DEEPOPS]


def _text(value: Any) -> str:
    return json.dumps(value, default=str, skipkeys=True)


def _meaning(name: str, typed: Mapping[str, Any]) -> Any:
    """Equal for two spellings of one value. `typed` is empty for a host that does not set it."""
    if name == "gpufleet_unmanaged":
        with contextlib.suppress(ValueError):
            return [item for item in component_names(typed.get(name) or []) if item in OF_CLIENTS]
    if name not in loader.options():
        return typed
    settings, problems = loader.load(typed)
    return typed if problems else settings[name]


def _kinds(name: str, given: Mapping[str, Mapping[str, Any]]) -> list[Kind]:
    spellings = defaultdict(list)
    for host, typed in given.items():
        spellings[_text(typed[name]) if name in typed else None].append(host)
    meanings: list[tuple[Any, Kind]] = []
    for hosts in spellings.values():
        typed = {key: value for key, value in given[hosts[0]].items() if key == name}
        meaning = _meaning(name, typed) if len(spellings) > 1 else None
        same = next((kind for other, kind in meanings if other == meaning), None)
        if same:
            same["hosts"] += hosts
        else:
            meanings.append((meaning, Kind(hosts=hosts, is_set=bool(typed), is_readable=typed.get(name) != UNREADABLE)))
    return sorted((kind for _meaning_of_kind, kind in meanings), key=lambda kind: -len(kind["hosts"]))


def _gpu_ids(profiles: Iterable[Any]) -> list[str] | None:
    found: set[str] = set()
    for typed in {_text(item): item for item in profiles}.values():
        try:
            ids = profile(typed)["gpu_ids"] if typed else ()
        except ValueError:
            # The GPU node's own plan reports it.
            return None
        if not ids:
            return None
        found.update(ids)
    return sorted(found)


def survey(gpu_nodes: Sequence[str], read: Reader) -> Survey:
    wanted = names()
    given = {str(host): read(host, [*wanted, HARDWARE]) for host in gpu_nodes}
    in_use = [name for name in wanted if any(name in typed for typed in given.values())]
    return Survey(
        kinds={name: _kinds(name, given) for name in in_use},
        gpu_ids=_gpu_ids(typed.get(HARDWARE) for typed in given.values()),
    )


def decide(own: Mapping[str, Any], found: Survey, read: Reader, is_the_only_server: bool = False) -> Inheritance:
    """`own` has those of `names` that are set for the client. Even an empty value is its own.

    If it `is_the_only_server` of the inventory, the exports among the GPU nodes' variables can be meant for no other.
    """

    def differs(name: str) -> bool:
        kinds = found["kinds"].get(name, ())
        theirs = [_meaning(name, read(kind["hosts"][0], [name])) for kind in kinds] or [_meaning(name, {})]
        return theirs != [_meaning(name, {name: own[name]})]

    kept_back = {other for name, others in _GO_WITH.items() if name in own and differs(name) for other in others}
    sources, refusals = {}, []
    for name, (usual, *others) in found["kinds"].items():
        if name in own or name in kept_back or (name.startswith(_OF_SERVERS) and not is_the_only_server):
            continue
        remedy = "Set it for the clients too, as in group_vars/gpu_clients.yml."
        if others and not name.startswith(_BY_MAJORITY):
            sides = f"{host_list(usual['hosts'])} and {host_list(others[0]['hosts'])} differ in it"
            refusals.append(refusal(name, "one value on all GPU nodes, for the clients to take", sides, remedy))
        elif not usual["is_readable"]:
            refusals.append(refusal(name, "", f"it could not be evaluated for {usual['hosts'][0]}", remedy))
        elif usual["is_set"]:
            sources[name] = usual["hosts"][0]
    return Inheritance(sources, refusals, found["gpu_ids"])
