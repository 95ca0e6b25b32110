"""The probes that a pass could not end. A process that is stuck in a hung driver ignores even SIGKILL."""

from __future__ import annotations

import contextlib
import ctypes
import os
import signal
import time

from .._core.files import peek, write_text
from .._probes import processes
from .._probes.processes import Process
from . import verdict

#: From linux/prctl.h.
_PR_SET_CHILD_SUBREAPER = 36
_GRACE_S = 2


def adopt_orphans() -> None:
    """From now on, a probe whose parent has been killed becomes a child of this process, and not of init."""
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def end() -> None:
    """Kills what is left of this process's probes, and records those that stay."""
    deadline, children = time.monotonic() + _GRACE_S, []
    while _has_children() and time.monotonic() < deadline:
        children = [item.pid for item in processes.running() if _parent_and_start(item.pid)[:1] == [str(os.getpid())]]
        for pid in children:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        time.sleep(0.05)
    if _has_children():
        write_text(verdict.path("stuck"), "\n".join(_identity(pid) for pid in children))


def stuck() -> list[Process]:
    """Those that an earlier call of `end` has recorded, and that are still there."""
    recorded = {int(line.split()[0]): line for line in peek(verdict.path("stuck")).splitlines()}
    alive = (pid for pid, line in recorded.items() if _parent_and_start(pid) and line == _identity(pid))
    return [Process(pid, peek(f"{processes.PROC}/{pid}/comm")) for pid in alive]


def _has_children() -> bool:
    """It reaps those that have ended."""
    try:
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    except ChildProcessError:
        return False
    return True


def _parent_and_start(pid: int) -> list[str]:
    """Unlike `processes.status`, also of a zombie: a process shows as one while a thread of it is still stuck."""
    fields = peek(f"{processes.PROC}/{pid}/stat").rpartition(") ")[2].split()
    return fields[1:2] + fields[19:20]


def _identity(pid: int) -> str:
    return " ".join([str(pid), *_parent_and_start(pid)[1:]])
