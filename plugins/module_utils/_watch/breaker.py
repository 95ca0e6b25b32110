"""Closes a node, unless too much of the fleet is in quarantine. The scheduler's own list is all that nodes share."""

from __future__ import annotations

import contextlib
import time
from typing import NamedTuple, Sequence

from .._core.errors import GpufleetError
from .._core.files import Changes
from .._drain import presence
from .schedulers import Member, Scheduler

#: Nodes that meet one fault together take turns within this time, so that each sees the drains before its own.
_TURNS_S = 4


class Count(NamedTuple):
    quarantined: int
    allowed: int
    #: The names, in order.
    fleet: list[str]


def count(members: Sequence[Member], own_name: str, percent: int) -> Count:
    """The fleet is the nodes that have GPUs, or all of them where the scheduler knows of no GPU on this one."""
    knows_gpus = any(item.has_gpus for item in members if item.name == own_name)
    fleet = sorted({own_name, *(item.name for item in members if item.has_gpus or not knows_gpus)})
    return Count(sum(item.is_quarantined for item in members), max(len(fleet) * percent // 100, 1), fleet)


def close(scheduler: Scheduler, cause: str, percent: int, takes_turns: bool = True) -> Count | None:
    """Returns the count that has stopped it, or None if it has closed the node."""

    def counted() -> Count:
        return count(scheduler.members(), scheduler.name, percent)

    before = counted()
    if takes_turns and before.quarantined < before.allowed:
        time.sleep(_TURNS_S * before.fleet.index(scheduler.name) / len(before.fleet))
        before = counted()
    if before.quarantined >= before.allowed:
        return before
    changes = Changes(check_mode=False)
    # A full disk must not keep a sick node in service.
    with contextlib.suppress(GpufleetError, OSError):
        presence.remember([scheduler.kind], changes)
    scheduler.close(cause, changes)
    # Another node may have counted at the same moment. Whichever closes last sees both, and steps back.
    after = counted()
    if changes.changed and after.quarantined > after.allowed:
        scheduler.reopen(changes)
        return after._replace(quarantined=after.quarantined - 1)
    return None
