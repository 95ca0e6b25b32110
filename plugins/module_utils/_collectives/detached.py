"""Starts a node's ranks in a process that outlasts its task, and collects it later.

All nodes of a group must run at once, however few of them Ansible talks to at a time.
"""

from __future__ import annotations

import contextlib
import json
import os
import re
import signal
import time
from typing import Any, Callable, cast

from .._core import state
from .._core.errors import GpufleetError
from .._core.files import list_dir, peek, write_text
from .._fabric.measure import caller_is_gone
from . import ranks
from .share import Progress, Share

FOLDER = "/run/gpufleet/all-reduce"
_POLL_S = 0.05
#: A driver needs some seconds to take many GiB from a killed process.
_DYING_S = 30
_MOST_CHARACTERS = 300


def start(token: str, share: Share) -> Progress:
    """Returns once the process runs, and on the first of several nodes once it has made the id for the others."""
    os.makedirs(os.path.dirname(FOLDER), exist_ok=True)
    os.makedirs(FOLDER, 0o700, exist_ok=True)
    for name in list_dir(FOLDER):
        # What a cancelled run has left.
        if name.endswith(".json") and not _is_running(state.read(os.path.join(FOLDER, name))):
            _remove(name[: -len(".json")])
    pid = os.fork()
    if not pid:
        try:
            _work(token, share)
        finally:
            os._exit(0)
    wanted = "unique_id" if share.nodes > 1 and not share.unique_id else "stage"
    _wait_until(lambda: wanted in _read(token) or bool(os.waitpid(pid, os.WNOHANG)[0]), share.patience)
    if not _read(token):
        raise GpufleetError(f"The ranks' process could not write to {FOLDER}.", "See whether /run is full.")
    return _progress(token)


def collect(token: str, wait_s: float) -> Progress:
    """Ends the process, at the latest after `wait_s` or when the controller has gone, and says how far it came."""
    process = _read(token)
    if not process:
        raise GpufleetError("The all-reduce that was started here has left no trace.", "See whether the node rebooted.")
    try:
        _wait_until(lambda: not _is_running(process) or caller_is_gone(), wait_s)
    finally:
        if _is_running(process):
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process["pid"], signal.SIGKILL)
    _wait_until(lambda: not _is_running(process), _DYING_S)
    progress: Progress = {**_progress(token), "is_stuck": _is_running(process)}
    _remove(token)
    return progress


def _work(token: str, share: Share) -> None:
    os.setsid()
    # Ansible would wait for them to close.
    for descriptor in (0, 1, 2):
        os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)
    logging = {"NCCL_DEBUG": "INFO", "NCCL_DEBUG_SUBSYS": "INIT", "NCCL_DEBUG_FILE": _path(token, "log")}
    stored: dict[str, Any] = {"stage": "loading NCCL", "pid": os.getpid(), "born": _status(os.getpid())[19]}

    def report(news: Progress) -> None:
        stored.update(news)
        write_text(_path(token, "json"), json.dumps({"format": state.FORMAT, **stored}))

    try:
        os.environ.update({name: str(value) for name, value in {**share.environment, **logging}.items()})
        os.environ.pop("NCCL_COMM_ID", None)
        ranks.run(share, report)
    except Exception as error:
        # Nobody would see it otherwise, and it would look like a hang.
        report({"error": str(error) or repr(error)})


def _progress(token: str) -> Progress:
    found = {name: value for name, value in _read(token).items() if name in Progress.__annotations__}
    return cast("Progress", {**found, **parse_log(peek(_path(token, "log")))})


def parse_log(log: str) -> Progress:
    """The two lines are written by commAlloc in src/init.cc and by the macro WARN, of NVIDIA/nccl."""
    found: Progress = {}
    if networks := re.findall(r"NCCL INFO Using network (.+)", log):
        found["network"] = networks[0].strip()[:_MOST_CHARACTERS]
    if warnings := re.findall(r"NCCL WARN (.+)", log):
        found["warning"] = warnings[-1].strip()[:_MOST_CHARACTERS]
    return found


def _path(token: str, suffix: str) -> str:
    return os.path.join(FOLDER, f"{token}.{suffix}")


def _read(token: str) -> dict[str, Any]:
    return state.read(_path(token, "json"))


def _remove(token: str) -> None:
    for suffix in ("log", "json"):
        with contextlib.suppress(FileNotFoundError):
            os.unlink(_path(token, suffix))


def _status(pid: int) -> list[str]:
    """The fields of /proc/PID/stat after the name: 0 is the state, 17 the number of threads, 19 the time of birth."""
    return peek(f"/proc/{pid}/stat").rpartition(")")[2].split()


def _is_running(process: dict[str, Any]) -> bool:
    fields = _status(process["pid"]) if process else []
    # The first thread shows as a zombie while another is still in the driver.
    return bool(fields) and fields[19] == process["born"] and (fields[0] != "Z" or int(fields[17]) > 1)


def _wait_until(is_over: Callable[[], bool], timeout_s: float) -> None:
    deadline = time.monotonic() + timeout_s
    while not is_over() and time.monotonic() < deadline:
        time.sleep(_POLL_S)
