"""The errors that NVIDIA's GPU and NVSwitch drivers have logged since boot.

The forms of the lines are those of NVIDIA/open-gpu-kernel-modules from 515 to 595: kernel_rc.c and its callers. The
lines of NVLink 5 come from the GPU's firmware, and are as leptonai/gpud matches them.
"""

from __future__ import annotations

import re
from dataclasses import dataclass, field, replace
from typing import Literal

from .._core import runner

#: One faulty program can log an Xid for each multiprocessor, every time that it is started.
MAX_LINES = 100_000
_MAX_BYTES = 32 * 1024 * 1024
#: Without --all, one odd byte in the name of a process would hide the whole line.
_JOURNAL = ("journalctl", "--dmesg", "--boot", "--quiet", "--all", "--no-pager", "--output=short-monotonic")
_WANTED = "Xid \\(|NVRM: (The NVIDIA )?GPU |fallen off the bus"

#: Anchored, since other kernel messages quote text that a user chose. The journal adds the host's name.
_START = r"(?:\[ *(?P<time>[0-9]{1,12}\.[0-9]{1,9})\])?(?:\[[^\]]{1,40}\])?\s*(?:(?:[\w.-]{1,255} )?kernel: )?"
_SLOT = r"(?:PCI:)?(?:(?P<domain>[0-9a-fA-F]{4,8}):)?(?P<bus>[0-9a-fA-F]{2}:[0-9a-fA-F]{2})(?:\.[0-7])?"
_MIG = r"(?: GPU-I:(?P<instance>[0-9]{1,5}))?(?: GPU-CI:[0-9]{1,5})?"
_CODE = r"(?P<code>[0-9]{1,6}),\s*(?P<text>.*)"
_XID = re.compile(rf"{_START}NVRM: Xid \({_SLOT}{_MIG}\): {_CODE}")
_SXID = re.compile(rf"{_START}nvidia-nvswitch[0-9]*: SXid \({_SLOT}\): {_CODE}")
#: These two come before a GPU's first Xid, and again before its first after each time that the driver has started it.
_INTRODUCED = re.compile(rf"{_START}NVRM: GPU at {_SLOT}: GPU-")
_SERIAL = re.compile(rf"{_START}NVRM: GPU Board Serial Number: (?P<serial>[0-9A-Za-z]{{1,32}})\s*$")
_NAMED = re.compile(rf"{_START}NVRM: (?:The NVIDIA )?GPU {_SLOT}")
_FALLEN = re.compile(rf"{_START}NVRM: (?!Xid).*fallen off the bus")
#: Each pattern below is longer than a process's name can be, so that no name passes for one.
_PROCESS = re.compile(r"pid=[0-9]+, name=(.{1,15}?), ")
_NVLINK = re.compile(r"\b(Nonfatal|Fatal) +XC[01] +i[0-9]+ +Link +-?[0-9]+ +\((0x[0-9a-fA-F]{1,8})")
_CONTAINMENT = re.compile(r"RST: (Yes|No), D-RST: (Yes|No)")
_CAUSE = re.compile(r" caused by previous Xid ([0-9]{1,6})\s*$")
_ACTION = r"0x[0-9a-fA-F]+ \(([A-Za-z0-9 ]{1,40})\)"
_RECOVERY = re.compile(rf"GPU recovery action changed from {_ACTION} to {_ACTION}")
_SEVERITIES = {"Fatal": True, "Non-fatal": False, "Correctable": False}
_FALLEN_OFF_THE_BUS = 79


@dataclass(frozen=True)
class Event:
    kind: Literal["Xid", "SXid"]
    #: A PCI address without its function, which the driver leaves out.
    slot: str
    code: int
    #: Set where the line itself says so.
    is_fatal: bool | None = None
    process: str | None = None
    #: An SXid's own description.
    text: str = ""
    #: Since boot, where the log says.
    time_s: float | None = None
    #: The MIG GPU instance.
    instance: int | None = None
    #: The Xid that the line names as its cause.
    cause: int | None = None
    #: The recovery action that an Xid 154 changes to, and from, in the driver's words. Each may be the text "None".
    recovery: str | None = None
    earlier_recovery: str | None = None
    #: The first register of an NVLink 5 error, which holds its subcode.
    interrupt_info: int | None = None
    #: How often the driver had introduced the GPU. Two events with the same count, above 0, have no reset between them.
    introductions: int = 0
    serial: str | None = None


@dataclass
class Log:
    #: What was read, or None where nothing could be.
    source: str | None
    #: The oldest first.
    events: list[Event] = field(default_factory=list)
    #: Why it could not be read, or not to its end.
    problem: str | None = None


def probe() -> Log:
    """The journal keeps what the kernel's ring buffer has overwritten."""
    cut_short = None
    # A user who may not see the kernel's entries gets none, and so does a search that finds nothing.
    newest = runner.run((*_JOURNAL, "--lines=1"), 5, max_output_bytes=4096)
    if newest.ok and newest.stdout.strip():
        search = (*_JOURNAL, "--reverse", f"--lines={MAX_LINES}", f"--grep={_WANTED}")
        result = runner.run(search, 25, max_output_bytes=_MAX_BYTES)
        if result.ok or (result.rc == 1 and not result.stderr.strip()):
            is_whole = result.stdout.count("\n") < MAX_LINES and len(result.stdout) < _MAX_BYTES
            problem = None if is_whole else "it has too many errors to read them all"
            return Log("the journal", parse(_oldest_first(result.stdout)), problem)
        if result.timed_out:
            cut_short = "the journal took too long to search, so older errors may be missing"
    ring = runner.run(("dmesg",), 10, max_output_bytes=_MAX_BYTES)
    if ring.ok and ring.stdout.strip():
        return Log("dmesg", parse(ring.stdout), cut_short)
    reason = "dmesg printed nothing" if ring.ok else _printable(" ".join(ring.describe(1).split()), 200)
    return Log(None, problem=f"the journal gave no kernel messages, and {reason}")


def reaches_back_to(time_s: float) -> bool:
    """Whether the log that `probe` reads still has the lines of that time. A ring wraps, and a journal is rotated."""
    for command in (_JOURNAL, ("dmesg",)):
        first = runner.run(("/bin/sh", "-c", '"$@" | head -n 1', "sh", *command), 10).stdout
        if first.strip():
            match = re.match(_START, first)
            return bool(match and match["time"] and float(match["time"]) <= time_s)
    return False


def _oldest_first(journal: str) -> str:
    """The further lines of an entry are indented."""
    return "\n".join(reversed(re.split(r"\n(?=\S)", journal)))


def parse(text: str) -> list[Event]:
    events: list[Event] = []
    introductions: dict[str, int] = {}
    serials: dict[str, str] = {}
    fallen: dict[str, float | None] = {}
    named, introduced = None, ""
    for line in text.split("\n"):
        if match := _XID.match(line):
            events.append(_xid(match, introductions.get(_slot(match), 0), serials.get(_slot(match))))
        elif match := _SXID.match(line):
            _add_sxid(events, match)
        elif match := _INTRODUCED.match(line):
            introduced = _slot(match)
            introductions[introduced] = introductions.get(introduced, 0) + 1
        elif match := _SERIAL.match(line):
            serials[introduced] = match["serial"]
        else:
            # A GPU that is gone when the driver loads gets no Xid, but a message of several lines.
            named = _NAMED.match(line) or named
            if named and _FALLEN.match(line):
                fallen[_slot(named)] = _time_s(named)
    logged = {event.slot for event in events if (event.kind, event.code) == ("Xid", _FALLEN_OFF_THE_BUS)}
    unlogged = sorted(set(fallen) - logged)
    return [*events, *(Event("Xid", slot, _FALLEN_OFF_THE_BUS, time_s=fallen[slot]) for slot in unlogged)]


def _slot(match: re.Match[str]) -> str:
    return f"{int(match['domain'] or '0', 16):04x}:{match['bus'].lower()}"


def _time_s(match: re.Match[str]) -> float | None:
    return float(match["time"]) if match["time"] else None


def _xid(match: re.Match[str], introductions: int, serial: str | None) -> Event:
    text = match["text"]
    process, nvlink, containment = _PROCESS.match(text), _NVLINK.search(text), _CONTAINMENT.search(text)
    cause, recovery = _CAUSE.search(text), _RECOVERY.search(text)
    is_fatal = None
    if nvlink:
        is_fatal = nvlink[1] == "Fatal"
    elif containment:
        is_fatal = "Yes" in containment.groups()
    return Event(
        "Xid",
        _slot(match),
        int(match["code"]),
        is_fatal,
        process=re.sub(r"[^A-Za-z0-9_.:+-]", "?", process[1]) if process else None,
        time_s=_time_s(match),
        instance=int(match["instance"]) if match["instance"] else None,
        cause=int(cause[1]) if cause else None,
        recovery=recovery[2] if recovery else None,
        earlier_recovery=recovery[1] if recovery else None,
        interrupt_info=int(nvlink[2], 16) if nvlink else None,
        introductions=introductions,
        serial=serial,
    )


def _add_sxid(events: list[Event], match: re.Match[str]) -> None:
    """A line with the severity, and lines of registers, follow each SXid."""
    slot, code, text = _slot(match), int(match["code"]), match["text"]
    if text.startswith("Severity "):
        if events and (events[-1].slot, events[-1].code, events[-1].is_fatal) == (slot, code, None):
            events[-1] = replace(events[-1], is_fatal=text.startswith("Severity 1 "))
    elif not text.startswith(("Data ", "SOE HALT data")):
        word, _comma, rest = text.partition(", ")
        is_fatal = _SEVERITIES.get(word)
        events.append(Event("SXid", slot, code, is_fatal, text=_printable(text if is_fatal is None else rest, 80)))


def _printable(text: str, length: int) -> str:
    return "".join(filter(str.isprintable, text[:length]))
