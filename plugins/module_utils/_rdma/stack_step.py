"""The options and the work of the module rdma_stack, which converged_host_steps runs too."""

from __future__ import annotations

from typing import Any, Mapping

from .._core.errors import GpufleetError
from .._core.files import Changes
from .._packages.options import LOCK_TIMEOUT_OPTION, SETS_OPTION, SOURCES_OPTION, read_requests, read_sources
from .._packages.pinned_set import PinnedSet
from . import memlock, precautions, stack

OPTIONS: dict[str, Any] = {
    "kind": {"type": "str", "choices": ["inbox", "ofed", "site", "none"], "required": True},
    "sets": SETS_OPTION,
    "swap": {"type": "bool", "default": False},
    "memlock_services": {"type": "list", "elements": "str"},
    "sources": SOURCES_OPTION,
    "lock_timeout": LOCK_TIMEOUT_OPTION,
}


def apply(params: Mapping[str, Any], changes: Changes) -> dict[str, Any]:
    if len(params["sets"]) > 1:
        raise GpufleetError("A node has one RDMA stack.", "Give at most one set.")
    requests = read_requests(params)
    sets = [PinnedSet(request, read_sources(params), changes, params["lock_timeout"]) for request in requests]
    memlock.configure(params["memlock_services"], changes)
    if sets and params["kind"] == "inbox":
        precautions.take(sets[0].request, changes)
    return stack.converge(params["kind"], sets[0] if sets else None, changes, params["swap"])
