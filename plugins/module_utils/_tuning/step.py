"""The options and the work of the module host_tuning, which converged_host_steps runs too."""

from __future__ import annotations

from typing import Any, Mapping

from .._core.files import Changes
from . import host, peer_traffic
from .settings import Settings

OPTIONS: dict[str, Any] = {
    **peer_traffic.OPTIONS,
    "profile": {"type": "str", "choices": ["auto", "compute", "roce", "none"], "default": "auto"},
    "governor": {"type": "str"},
    "transparent_hugepages": {"type": "str", "choices": ["always", "madvise", "never"]},
    "interfaces": {"type": "list", "elements": "str", "default": []},
    "queue_length": {"type": "int"},
    "channels": {"type": "int"},
    "sysctl": {"type": "dict", "default": {}},
    "limits": {"type": "dict", "default": {}},
    "tuned_foreseen": {"type": "bool", "default": False},
    "reboot_foreseen": {"type": "bool", "default": False},
}


def apply(params: Mapping[str, Any], changes: Changes) -> None:
    host.converge(Settings.from_params(params), params["tuned_foreseen"], changes)
    peer_traffic.PeerTraffic(params["acs"], params["iommu"], changes).verify(params["reboot_foreseen"])
