"""What the loaded RDMA stack is to be like. The controller reads this too, so it imports little."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Sequence

from . import ipoib

_TEXTS = {"type": "list", "elements": "str"}
_INTERFACE = {"interface": {"type": "str", "required": True}, "addresses": _TEXTS, "mtu": {"type": "int"}}
#: Those of the module rdma_activation that become the fields of `Wanted`.
OPTIONS: dict[str, Any] = {
    "kind": {"type": "str", "choices": ["inbox", "ofed", "site", "none"], "required": True},
    "gpudirect": {"type": "str", "choices": ["auto", "dmabuf", "peermem", "none"], "default": "none"},
    "loads_peermem": {"type": "bool", "default": False},
    "memlock_services": _TEXTS,
    "ipoib": {"type": "list", "elements": "dict", "default": [], "options": _INTERFACE},
}


@dataclass(frozen=True)
class Wanted:
    #: inbox or ofed for a stack of ours, and otherwise site or none.
    kind: str
    gpudirect: str = "none"
    loads_peermem: bool = False
    #: None where the limit is not ours.
    memlock_services: Sequence[str] | None = None
    ipoib: Sequence[ipoib.Interface] = ()
