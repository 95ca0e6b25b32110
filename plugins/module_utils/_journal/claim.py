"""Which rollout has the node. A claim outlives a reboot, and a run that was killed."""

from __future__ import annotations

import fcntl
import os
from typing import Mapping

from .._core import state
from .._core.errors import GpufleetError

_NAME = "upgrade/claim"


def holder() -> dict[str, str]:
    return state.load(_NAME)


def describe(owner: Mapping[str, str]) -> str:
    return f"{owner['user']}@{owner['host']} (pid {owner['pid']}, since {owner['since']})"


def is_for_maintenance(owner: Mapping[str, str]) -> bool:
    return owner.get("purpose") == "maintenance"


def activity(owner: Mapping[str, str]) -> str:
    return f"{describe(owner)} is {'maintaining' if is_for_maintenance(owner) else 'upgrading'} this node"


def take(owner: Mapping[str, str], replaces: str) -> None:
    """`replaces` is the id of a claim that the caller has found to be dead."""
    os.makedirs(state.DIRECTORY, exist_ok=True)
    folder = os.open(state.DIRECTORY, os.O_RDONLY)
    try:
        fcntl.flock(folder, fcntl.LOCK_EX)
        current = holder()
        if current and current["id"] not in (owner["id"], replaces):
            raise GpufleetError(f"{activity(current)}.", "Let that run finish.")
        state.save(_NAME, owner)
    finally:
        os.close(folder)


def confirm(run_id: str) -> None:
    current = holder()
    if current.get("id") != run_id:
        raise GpufleetError(f"{describe(current) if current else 'Another run'} has taken this node over.")


def release() -> None:
    state.forget(_NAME)
