"""Runs every outside command: as an argument list, under LC_ALL=C, with a deadline.

`AnsibleModule.run_command` has no deadline, and `subprocess.run` waits for a killed child to die, which a process
stuck in a hung GPU driver never does.
"""

from __future__ import annotations

import contextlib
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from dataclasses import dataclass
from typing import IO, Callable, Mapping, Sequence

from .errors import GpufleetError

#: A command that prints more is killed, unless its caller allows it. The package list, the longest, has a few MiB.
MAX_OUTPUT_BYTES = 64 * 2**20
_SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
_PYTHON = "/usr/bin/python3"
_GRACE_S = 0.2


@dataclass(frozen=True)
class Result:
    argv: tuple[str, ...]
    #: None when the deadline passed, negative when a signal ended it, 127 when it is missing, 126 when it cannot start.
    rc: int | None
    stdout: str
    stderr: str

    @property
    def ok(self) -> bool:
        return self.rc == 0

    @property
    def timed_out(self) -> bool:
        return self.rc is None

    def describe(self, lines: int = 15) -> str:
        """How the command ended, with the last of what it printed."""
        name = os.path.basename(self.argv[0])
        ending = "did not finish in time" if self.timed_out else f"exited with status {self.rc}"
        tail = "\n".join((self.stdout + self.stderr).strip().splitlines()[-lines:])
        return f"{name} {ending}:\n{tail}" if tail else f"{name} {ending}."

    def check(self, doing: str, remedy: str = "") -> Result:
        """This result, or an error that says what could not be done."""
        if not self.ok:
            raise GpufleetError(f"Could not {doing}: {self.describe()}", remedy)
        return self


def _search_path() -> str:
    # A login that is not root often lacks the sbin directories.
    return os.pathsep.join(filter(None, (os.environ.get("PATH"), _SYSTEM_PATH)))


def which(program: str) -> str | None:
    return shutil.which(program, path=_search_path())


def system_python() -> str:
    """For units and scripts. Ansible may have found python3.12, a name that an upgrade of the system takes away."""
    return _PYTHON if os.path.exists(_PYTHON) else sys.executable


def run(
    argv: Sequence[str],
    timeout_s: float,
    env: Mapping[str, str] | None = None,
    stdin: bytes = b"",
    max_output_bytes: int = MAX_OUTPUT_BYTES,
    cwd: str = "/",
    give_up: Callable[[], bool] | None = None,
) -> Result:
    """Runs `argv` and returns by the deadline whatever the child does. Never raises for the command's own failure.

    `give_up` is asked now and then whether to end it early, which counts as a timeout. Only the first
    `max_output_bytes` of each stream are read.
    """
    environment = {**os.environ, "PATH": _search_path(), "LC_ALL": "C", "LANGUAGE": "C", **(env or {})}
    # Files, not pipes: a grandchild that keeps a pipe open would keep us waiting.
    with tempfile.TemporaryFile() as source, tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        source.write(stdin)
        source.seek(0)
        try:
            child = subprocess.Popen(
                list(argv), stdin=source, stdout=out, stderr=err, env=environment, cwd=cwd, start_new_session=True
            )
        except OSError as error:
            rc = 127 if isinstance(error, FileNotFoundError) else 126
            return Result(tuple(argv), rc, "", f"{argv[0]}: {error.strerror}")
        limit = max(max_output_bytes, MAX_OUTPUT_BYTES)

        def prints_too_much() -> bool:
            return max(os.fstat(stream.fileno()).st_size for stream in (out, err)) > limit

        rc_or_none = _wait(child, timeout_s, lambda: prints_too_much() or bool(give_up and give_up()))
        if prints_too_much():
            return Result(tuple(argv), -signal.SIGXFSZ, "", f"it printed more than {limit // 2**20} MiB")
        return Result(tuple(argv), rc_or_none, _text(out, max_output_bytes), _text(err, max_output_bytes))


def _wait(child: subprocess.Popen[bytes], timeout_s: float, give_up: Callable[[], bool]) -> int | None:
    """In a thread, since `wait` with a timeout polls, and so oversleeps a short command by up to its own length."""
    deadline = time.monotonic() + timeout_s
    waiter = threading.Thread(target=child.wait, daemon=True)
    waiter.start()
    while True:
        left_s = max(deadline - time.monotonic(), 0)
        waiter.join(min(left_s, _GRACE_S))
        if not waiter.is_alive():
            return child.returncode
        if left_s <= _GRACE_S or give_up():
            break
    with contextlib.suppress(OSError):
        os.killpg(child.pid, signal.SIGKILL)
    waiter.join(_GRACE_S)
    return None


def _text(stream: IO[bytes], limit: int) -> str:
    stream.seek(0)
    return stream.read(min(limit, os.fstat(stream.fileno()).st_size)).decode("utf-8", "replace")
