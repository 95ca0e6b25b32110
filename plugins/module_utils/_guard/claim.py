"""Which run is changing the node. A claim is never released, which would cost a task: it expires when its run ends.

It is kept in /run, so that a run with nothing to do writes nothing to the disk. It goes to disk only for a reboot.
"""

from __future__ import annotations

import contextlib
import fcntl
import json
import os
import time
from typing import Any, Collection, Mapping

from .._core import state
from .._core.files import write_text
from .._probes import logins, processes, system

FOLDER = "/run/gpufleet"
_ACROSS_REBOOT = "run_claim"


def rival(owner: Mapping[str, str], live_folders: Collection[str], replaces: str | None) -> dict[str, Any]:
    """The claim of another run that may still be going. Empty if the node is free."""
    holder = state.read(_path()) or state.load(_ACROSS_REBOOT)
    is_free = not holder or holder["id"] in (owner["id"], replaces) or _has_ended(holder, owner, live_folders)
    return {} if is_free else holder


def take(
    owner: Mapping[str, str], live_folders: Collection[str], replaces: str | None, reboot_timeout_s: int = 0
) -> dict[str, Any]:
    """Claims the node and returns nothing, or returns the claim of the run that has it."""
    os.makedirs(FOLDER, exist_ok=True)
    folder = os.open(FOLDER, os.O_RDONLY)
    try:
        fcntl.flock(folder, fcntl.LOCK_EX)
        other = rival(owner, live_folders, replaces)
        if other:
            return other
        connection = logins.connection()
        claim = {
            **owner,
            "connection": connection and _identity(connection.pid),
            "until": time.time() + reboot_timeout_s,
        }
        write_text(_path(), json.dumps({"format": state.FORMAT, **claim}))
        if reboot_timeout_s:
            state.save(_ACROSS_REBOOT, claim)
        else:
            # A disk that has gone read-only is for the checks to report.
            with contextlib.suppress(OSError):
                state.forget(_ACROSS_REBOOT)
                # Only if it is empty, as after the reboot that ends an uninstall.
                os.rmdir(state.DIRECTORY)
        return {}
    finally:
        os.close(folder)


def is_in_use() -> bool:
    """Whether the run that claimed the node last may still be going, as far as the node can tell by itself."""
    holder = state.read(_path()) or state.load(_ACROSS_REBOOT)
    if not holder or time.time() < holder["until"]:
        return bool(holder)
    if holder["connection"]:
        return bool(holder["connection"] == _identity(holder["connection"][0]))
    # Without SSH, Ansible runs on the node itself.
    status = processes.status(int(holder["pid"]))
    return status is not None and status.started == holder["birth"]


def _path() -> str:
    return f"{FOLDER}/claim.json"


def _identity(pid: int) -> list[Any] | None:
    status = processes.status(pid)
    return [pid, status.started, system.boot_id()] if status else None


def _has_ended(holder: Mapping[str, Any], owner: Mapping[str, str], live_folders: Collection[str]) -> bool:
    if holder["machine"] != owner["machine"]:
        is_connected = holder["connection"] and holder["connection"] == _identity(holder["connection"][0])
        return not is_connected and time.time() >= holder["until"]
    place, name = os.path.split(holder["folder"])
    # A younger run may have started after the folders were listed.
    is_older = holder["birth"].isdigit() and int(holder["birth"]) < int(owner["birth"] or 0)
    return is_older and place == os.path.dirname(owner["folder"]) and name not in live_folders
