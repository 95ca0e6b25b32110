"""What the loaded RDMA stack is to be like. The controller reads this too, so it imports little."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Sequence

from . import ipoib


@dataclass(frozen=True)
class Wanted:
    #: inbox or ofed for a stack of ours, and otherwise site or none.
    kind: str
    gpudirect: str = "none"
    loads_peermem: bool = False
    #: None where the limit is not ours.
    memlock_services: Sequence[str] | None = None
    ipoib: Sequence[ipoib.Interface] = ()
