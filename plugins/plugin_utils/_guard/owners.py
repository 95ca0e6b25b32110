"""The run that claims a node, and whether the run that has claimed it is still running."""

from __future__ import annotations

import contextlib
import getpass
import multiprocessing
import os
import socket
import uuid
from collections.abc import Iterator, Mapping

from ...module_utils._core.clock import now
from ...module_utils._core.files import peek
from ...module_utils._core.findings import Finding, finding, pending
from ...module_utils._journal import claim, maintenance
from ...module_utils._journal.journal import OPEN, Summary
from ...module_utils._probes import system


def _machine() -> str:
    """Where a process id means something: one boot, and one container in it."""
    with contextlib.suppress(OSError):
        return f"{peek(system.BOOT_ID)} {os.readlink('/proc/self/ns/pid')}"
    return socket.gethostname()


def _start_time(pid: int) -> str | None:
    """It tells the process from a later one with the same id. None if it has ended."""
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return None
    except PermissionError:
        pass
    fields = peek(f"/proc/{pid}/stat").rpartition(") ")[2].split()
    return None if fields[:1] == ["Z"] else "".join(fields[19:20])


def this_run(purpose: str = "upgrade") -> dict[str, str]:
    # An action runs in a worker, which is a child of ansible-playbook.
    pid = (multiprocessing.parent_process() or multiprocessing.current_process()).pid or os.getpid()
    user = str(os.getuid())
    with contextlib.suppress(KeyError, OSError):
        user = getpass.getuser()
    where = {"host": socket.gethostname(), "machine": _machine(), "pid": str(pid), "birth": _start_time(pid) or ""}
    return {"id": uuid.uuid4().hex, "user": user, "since": now(), "purpose": purpose, **where}


def is_alive(owner: Mapping[str, str]) -> bool | None:
    """None for a run on another controller, of which nothing can be told from here."""
    if owner["machine"] != _machine():
        return None
    # Under hidepid, another user's process has no visible start time.
    return _start_time(int(owner["pid"])) in (owner["birth"], "")


def blockers(upgrade: Summary, may_take_over: bool) -> Iterator[Finding]:
    is_running = bool(upgrade.claim) and is_alive(upgrade.claim)
    if is_running:
        found = claim.activity(upgrade.claim)
        yield finding(
            "upgrade", "fail", "another upgrade", "", found, "Let it finish, or leave the node out with --limit."
        )
    elif is_running is None and not may_take_over:
        found = f"{claim.describe(upgrade.claim)} has claimed this node, and may still be running"
        remedy = "Once you are sure that it has ended, run its command again with -e upgrade_take_over=true."
        yield finding("upgrade", "fail", "another upgrade", "", found, remedy)


def unfinished(upgrade: Summary) -> Iterator[Finding]:
    last = upgrade.maintenance
    if last.phase == maintenance.FAILED and not upgrade.claim:
        remedy = "Remove the cause, and run maintain.yml again as you did. The node stays drained until then."
        yield pending("maintenance", "finish the maintenance", f"it has failed: {last.reason.rstrip('.')}", remedy)
    elif last.phase in maintenance.OPEN or claim.is_for_maintenance(upgrade.claim):
        remedy = "Unless it is still running, run maintain.yml again as you did. The node may be drained until then."
        yield pending("maintenance", "finish the maintenance", "it has begun on this node, and has not ended", remedy)
    elif upgrade.claim or upgrade.phase in OPEN:
        remedy = "Unless it is still running, run it again, or run rollback.yml. The node may be drained until then."
        yield pending("upgrade", "finish the upgrade", "it has begun on this node, and has not ended", remedy)
