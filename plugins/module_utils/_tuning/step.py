"""The options and the work of the module host_tuning, which converged_host_steps runs too."""

from __future__ import annotations

from typing import Any, Mapping

from .._core.files import Changes
from . import host, peer_traffic, settings

OPTIONS: dict[str, Any] = {
    **peer_traffic.OPTIONS,
    **settings.OPTIONS,
    "tuned_foreseen": {"type": "bool", "default": False},
    "reboot_foreseen": {"type": "bool", "default": False},
}


def apply(params: Mapping[str, Any], changes: Changes) -> None:
    host.converge(settings.Settings.from_params(params), params["tuned_foreseen"], changes)
    peer_traffic.PeerTraffic(params["acs"], params["iommu"], changes).verify(params["reboot_foreseen"])
