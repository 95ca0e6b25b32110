"""Processes that are blocked in the kernel, where no signal ends them."""

from __future__ import annotations

import os
import re
import signal
import time

from .._core.files import peek
from .._probes import processes
from .._probes.processes import Process

_MOST_LISTED = 200
#: A healthy nvidia-smi is in state D for moments too, and for seconds while it starts GPUs that nothing keeps open.
_OLD_S = 60
_LOOKS, _PAUSE_S = 5, 0.2


def _status(process: Process) -> str:
    return peek(f"{processes.PROC}/{process.pid}/status")


def _is_blocked(process: Process) -> bool:
    return "\nState:\tD" in _status(process)


def _is_stuck(process: Process) -> bool:
    """One that spins in the driver is in state R, and shows only by the SIGKILL that it has not acted on."""
    found = processes.status(process.pid)
    if not found:
        # A process shows as a zombie while one of its threads is still stuck.
        return bool(re.search(r"^Threads:\s+(?!1$)[0-9]+$", _status(process), re.MULTILINE))
    pending = re.findall(r"^(?:Sig|Shd)Pnd:\s+([0-9a-f]+)$", _status(process), re.MULTILINE)
    if any(int(mask, 16) >> (signal.SIGKILL - 1) & 1 for mask in pending):
        return True
    age_s = time.clock_gettime(time.CLOCK_BOOTTIME) - int(found.started) / os.sysconf("SC_CLK_TCK")
    return age_s > _OLD_S and _is_blocked(process)


def nvidia_smi() -> Process | None:
    """One that has hung before this run."""
    suspects = [process for process in processes.running() if process.name == "nvidia-smi"]
    for _look in range(_LOOKS):
        suspects = list(filter(_is_stuck, suspects))
        if not suspects:
            return None
        time.sleep(_PAUSE_S)
    return suspects[0]


def listing() -> str:
    """Each with its kernel stack, and without its command line."""
    blocked = list(filter(_is_blocked, processes.running()))
    stacks = (f"\n{item}\n{peek(f'{processes.PROC}/{item.pid}/stack')}\n" for item in blocked[:_MOST_LISTED])
    return f"Processes in state D: {len(blocked)}\n{''.join(stacks)}"
