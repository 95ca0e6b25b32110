"""Stops work on the nodes when Ansible is interrupted with Ctrl-C, and only then.

A node that a task has started work on may have no worker at that moment, and Ansible runs no more tasks. So the
workers leave a command for each node in the run's temporary folder, and the main process runs them all.
"""

from __future__ import annotations

import contextlib
import hashlib
import json
import multiprocessing
import os
import shlex
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import FrameType
from typing import Any

from ansible import constants
from ansible.errors import AnsibleActionFail

from .._core.host_list import host_list

_CANCELLED = "cancelled"
_AT_ONCE, _TIMEOUT_S = 64, 20


def _folder() -> Path:
    return Path(constants.DEFAULT_LOCAL_TMP, "gpufleet-cancellation")


def _entry(host: str) -> Path:
    return _folder() / f"{hashlib.sha256(host.encode()).hexdigest()}.json"


def register(host: str, connection: Any, script: str) -> None:
    """Before the work is started. `script` is run by the login user's `sh`, without become."""
    command: list[str] = []
    if connection.transport == "local":
        command = ["sh", "-c", script]
    elif connection.transport == "ssh":
        ssh = connection.get_option("ssh_executable")
        # As the plugin itself builds it, and without sshpass: the shared connection needs no login.
        arguments = (
            "-o",
            "BatchMode=yes",
            connection.get_option("host") or connection.host,
            f"sh -c {shlex.quote(script)}",
        )
        command = list(map(os.fsdecode, connection._build_command(ssh, "ssh", *arguments)))
        command = command[command.index(ssh) :]
    _folder().mkdir(exist_ok=True)
    unfinished = _entry(host).with_suffix(".new")
    unfinished.write_text(json.dumps([host, command]))
    unfinished.rename(_entry(host))
    if (_folder() / _CANCELLED).exists():
        raise AnsibleActionFail("The run has been interrupted.")


def withdraw(host: str) -> None:
    _entry(host).unlink(missing_ok=True)


def _stops(command: list[str]) -> bool:
    quiet = subprocess.DEVNULL
    with contextlib.suppress(OSError, subprocess.TimeoutExpired):
        options: dict[str, Any] = {"stdin": quiet, "stdout": quiet, "stderr": quiet, "start_new_session": True}
        return bool(command) and subprocess.run(command, timeout=_TIMEOUT_S, check=False, **options).returncode == 0
    return False


def _cancel(what: str, remedy: str) -> None:
    _folder().mkdir(exist_ok=True)
    (_folder() / _CANCELLED).touch()
    commands: dict[str, list[str]] = {}
    for path in _folder().glob("*.json"):
        with contextlib.suppress(FileNotFoundError):
            commands.update([json.loads(path.read_text())])
    if not commands:
        return
    # Not through Display, whose lock the interrupted code may hold.
    os.write(sys.stderr.fileno(), f"\nStopping {what} on {host_list(commands)}.\n".encode())
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        answers = dict(zip(commands, pool.map(_stops, commands.values()), strict=True))
    missed = [host for host, has_stopped in answers.items() if not has_stopped]
    if missed:
        os.write(sys.stderr.fileno(), f"It may still be running on {host_list(missed)}. {remedy}\n".encode())


def on_interrupt(what: str, remedy: str) -> None:
    """Call it as the action plugin is imported, which Ansible does in its main process before it forks a worker."""
    if multiprocessing.parent_process() or threading.current_thread() is not threading.main_thread():
        return
    main_pid, usual = os.getpid(), signal.getsignal(signal.SIGINT)
    if not callable(usual):
        return

    def handle(number: int, frame: FrameType | None) -> None:
        # A second Ctrl-C does not wait for the nodes.
        signal.signal(signal.SIGINT, usual)
        if os.getpid() == main_pid:
            _cancel(what, remedy)
        usual(number, frame)

    signal.signal(signal.SIGINT, handle)
