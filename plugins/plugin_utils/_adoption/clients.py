"""What adoption writes for a client. It gets versions of its own only where it is unlike the GPU nodes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ...module_utils._core.findings import Finding, finding
from ...module_utils._node.node import Node
from .._catalog.components import OF_CLIENTS
from .._stack import installed
from . import traits

_REMEDY = "It keeps its own versions, in its host_vars. To give it those of the GPU nodes, delete those lines."


def is_bare(node: Node) -> bool:
    """Such a client has nothing to keep, and site.yml sets it up like any new one."""
    return not any(installed.version(name, node) for name in OF_CLIENTS)


def own_settings(node: Node, gpu_nodes: Sequence[Mapping[str, Any]]) -> tuple[dict[str, Any], list[Finding]]:
    """Empty for a client that is to follow `gpu_nodes`, which are their adopted settings."""
    if is_bare(node):
        return {}, []
    own = traits.of_libraries(traits.describe(node))
    for theirs in map(traits.of_libraries, gpu_nodes):
        if name := next((name for name in traits.OF_LIBRARIES if own.get(name) != theirs.get(name)), None):
            expected = f"{traits.shown(theirs.get(name))}, as GPU nodes have"
            return own, [finding("adopt", "warn", name, expected, traits.shown(own.get(name)), _REMEDY)]
    return {} if gpu_nodes else own, []
