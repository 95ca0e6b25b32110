"""One file of a support bundle, and the ways to get one within a deadline and a size."""

from __future__ import annotations

import base64
import functools
import gzip
import os
import re
import stat
import time
from dataclasses import dataclass, replace
from typing import Callable, Literal, Sequence, TypedDict, TypeVar

from .._core import isolated, runner
from .redaction import Redactor

#: `failed` and `no_answer` keep what had been printed. `absent` is a file or a program that the node does not have.
State = Literal["whole", "cut", "failed", "no_answer", "not_run", "absent"]
Value = TypeVar("Value")

LOG_BYTES = 8 * 2**20
TEXT_BYTES = 2 * 2**20
JOURNAL_ENTRIES = 100_000
TIMEOUT_S = 20
#: Beyond a command's own deadline, for hiding the secrets in its output and compressing it.
_PACKING_S = 15
#: JOURNAL_ENTRIES of the kernel's longest lines fit in this.
_JOURNAL_BYTES = 128 * 2**20


@dataclass(frozen=True)
class Reading:
    state: State
    text: str = ""
    note: str = ""


class Part(TypedDict):
    #: Its path in the bundle.
    name: str
    #: The command or the file that it came from.
    source: str
    state: State
    note: str
    #: Gzipped, in base64. Empty where there is nothing.
    data: str


#: Is given the seconds that it may take.
Reader = Callable[[float], Reading]


class Collector:
    """Reads in child processes, since a hung device or a dead mount blocks a read for good. All share one deadline."""

    def __init__(self, redactor: Redactor, timeout_s: float) -> None:
        self.redactor = redactor
        self.parts: list[Part] = []
        self._deadline = time.monotonic() + timeout_s

    def _left_s(self) -> float:
        return self._deadline - time.monotonic()

    def add(self, name: str, source: str, read: Reader, timeout_s: float = TIMEOUT_S) -> State:
        timeout_s = min(timeout_s, self._left_s() - _PACKING_S)
        if timeout_s <= 0:
            self.leave_out(name, source, "no time was left")
            return "not_run"
        try:
            part = isolated.call(lambda: self._pack(name, source, read(timeout_s)), timeout_s + _PACKING_S)
        except TimeoutError as error:
            part = self._pack(name, source, Reading("no_answer", note=str(error)))
        except Exception as error:
            part = self._pack(name, source, Reading("failed", note=_reason(error)))
        self.parts.append(part)
        return part["state"]

    def file(self, name: str, path: str, limit_bytes: int = TEXT_BYTES) -> State:
        return self.add(name, path, lambda _timeout_s: of_file(path, limit_bytes), timeout_s=5)

    def command(self, name: str, *argv: str, limit_bytes: int = TEXT_BYTES, timeout_s: float = TIMEOUT_S) -> State:
        return self.add(name, " ".join(argv), functools.partial(of_command, argv, limit_bytes), timeout_s)

    def journal(self, name: str, *selection: str) -> State:
        return self.add(name, " ".join(("journalctl", *selection)), functools.partial(of_journal, selection))

    def leave_out(self, name: str, source: str, why: str) -> None:
        self.parts.append(self._pack(name, source, Reading("not_run", note=why)))

    def ask(self, what: str, function: Callable[[], Value], timeout_s: float = TIMEOUT_S) -> Value | None:
        """For a fact that is no file. If it cannot be had, a part named `what` says why."""
        if self._left_s() <= 0:
            self.leave_out(what, "", "no time was left")
            return None
        try:
            return isolated.call(function, min(timeout_s, self._left_s()))
        except Exception as error:
            state: State = "no_answer" if isinstance(error, TimeoutError) else "failed"
            self.parts.append(self._pack(what, "", Reading(state, note=_reason(error))))
            return None

    def _pack(self, name: str, source: str, reading: Reading) -> Part:
        hide = self.redactor.hide
        content = hide(reading.text).encode("utf-8", "surrogateescape")
        data = base64.b64encode(gzip.compress(content, 6)).decode() if content or reading.state == "whole" else ""
        return Part(name=name, source=hide(source), state=reading.state, note=hide(reading.note), data=data)


def _reason(error: Exception) -> str:
    return getattr(error, "strerror", None) or str(error) or repr(error)


def decode(content: bytes | bytearray) -> str:
    return content.decode("utf-8", "surrogateescape")


def whole_lines(text: str) -> str:
    """Without an unfinished last line, since half a secret would not be recognised."""
    return text[: text.rfind("\n") + 1]


def newest(content: bytes, limit_bytes: int) -> Reading:
    """The end of a text, from the start of a line."""
    if len(content) <= limit_bytes:
        return Reading("whole", decode(content))
    kept = content[-limit_bytes - 1 :].partition(b"\n")[2]
    return Reading("cut", decode(kept), f"only the newest {limit_bytes / 2**20:g} MiB")


def of_file(path: str, limit_bytes: int) -> Reading:
    try:
        found = os.stat(path)
    except (FileNotFoundError, NotADirectoryError):
        return Reading("absent")
    if not stat.S_ISREG(found.st_mode):
        return Reading("absent", note="it is not a regular file")
    with open(path, "rb") as stream:
        stream.seek(max(found.st_size - limit_bytes - 1, 0))
        return newest(stream.read(2 * limit_bytes), limit_bytes)


def of_command(argv: Sequence[str], limit_bytes: int, timeout_s: float) -> Reading:
    result = runner.run(argv, timeout_s)
    return _as_it_ended(result, result.stdout + result.stderr, limit_bytes, timeout_s)


def of_journal(selection: Sequence[str], timeout_s: float) -> Reading:
    """It is read from its end, so that a slow journal loses its oldest entries."""
    options = ("--quiet", "--all", "--no-pager", "--output=short-iso-precise", "--reverse")
    argv = ("journalctl", *selection, *options, f"--lines={JOURNAL_ENTRIES + 1}")
    result = runner.run(argv, timeout_s, max_output_bytes=_JOURNAL_BYTES)
    # The further lines of an entry are indented.
    entries = re.findall(r"(?m)^\S.*\n(?:[ \t].*\n)*", result.stdout)
    if not entries and result.rc in (0, 1):
        # It exits with 1 for a boot that it does not know, and says so.
        return Reading("absent", note=" ".join(result.stderr.split())[:200] or "the journal has no such entries")
    reading = _as_it_ended(result, "".join(reversed(entries[:JOURNAL_ENTRIES])), LOG_BYTES, timeout_s)
    if reading.state == "whole" and len(entries) > JOURNAL_ENTRIES:
        return replace(reading, state="cut", note=f"only the newest {JOURNAL_ENTRIES} entries")
    return reading


def _as_it_ended(result: runner.Result, text: str, limit_bytes: int, timeout_s: float) -> Reading:
    if result.rc == 127:
        return Reading("absent")
    return with_ending(newest((text if result.ok else whole_lines(text)).encode(), limit_bytes), result, timeout_s)


def with_ending(reading: Reading, result: runner.Result, timeout_s: float) -> Reading:
    if result.ok:
        return reading
    ending = f"no answer in {timeout_s:.0f} s" if result.timed_out else f"exit status {result.rc}"
    note = "; ".join(filter(None, (ending, reading.note)))
    return Reading("no_answer" if result.timed_out else "failed", reading.text, note)
