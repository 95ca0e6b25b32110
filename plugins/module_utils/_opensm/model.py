"""What the inventory asks of one host's subnet managers."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Mapping

from .._core.fields import by_name

COMPONENT = "opensm"


@dataclass(frozen=True)
class Peer:
    """Another host of `subnet_managers`."""

    name: str
    priority: int | None
    #: Of its InfiniBand ports. None if it is not in this run.
    guids: list[str] | None = None


@dataclass(frozen=True)
class Request:
    is_wanted: bool = True
    #: Empty for one compute port.
    ports: list[str] = field(default_factory=list)
    rails: int | None = None
    priority: int = 15
    routing_engines: list[str] = field(default_factory=list)
    options: dict[str, str] = field(default_factory=dict)
    joins_others: bool = False
    force: bool = False
    timeout_s: float = 120
    peers: list[Peer] = field(default_factory=list)
    #: What runs on the other nodes of the fabric.
    jobs_elsewhere: str | None = None
    is_reboot_pending: bool = False

    @classmethod
    def from_params(cls, params: Mapping[str, Any]) -> Request:
        derived = {
            "is_wanted": params["state"] == "present",
            "joins_others": params["other_manager"] == "join",
            "timeout_s": params["timeout"],
            "peers": [Peer(**peer) for peer in params["peers"]],
            "is_reboot_pending": params["reboot_pending"],
        }
        return cls(**{**by_name(cls, params), **derived})
