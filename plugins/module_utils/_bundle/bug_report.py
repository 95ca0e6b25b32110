"""Runs NVIDIA's nvidia-bug-report.sh so that it changes nothing and leaves nothing.

What is said of the script here is from its source: that of driver 550.163.01, and revision 37062940 of 2025.
"""

from __future__ import annotations

import contextlib
import functools
import glob
import gzip
import os
import tempfile
import zlib
from collections import deque
from typing import Iterator, Sequence

from .._core import runner
from . import parts
from .parts import Collector, Reading

NAME = "nvidia-bug-report.log.gz"
PROGRAM = "nvidia-bug-report.sh"
TIMEOUT_S = 180
#: In safe mode it has little to do, and more time would only be spent waiting for the hung driver.
SAFE_TIMEOUT_S = 90
#: Of its text. A longer one keeps half of this from its start, and half from its end.
LIMIT_BYTES = 32 * 2**20
#: It is ended when its own file, which is in memory, grows beyond this. It copies Fabric Manager's log whole.
MOST_WRITTEN_BYTES = 128 * 2**20
#: It appends .gz, unless the node has no gzip.
_OUTPUT = "nvidia-bug-report.log"
#: It makes these whatever TMPDIR says, and removes them only in its last line.
LEFTOVERS = ("/tmp/nvidia_bug_report_skip.??????", "/tmp/nvidia_bug_report_error.??????")
#: Even in safe mode it runs `mst start` and `mst stop`, which load and unload kernel modules, and has mlxreg erase the
#: log of an NVLink switch. Its `sync` would flush a job's files, and hang on a dead mount.
_ALWAYS_OFF = ("mst", "mlxreg", "sync")
#: As root, each of these loads the driver.
_OFF_WITHOUT_DRIVER = ("nvidia-debugdump", "nvidia-settings", "vulkaninfo")
#: Is followed by the folder and the command. The report has blocks of base64, in which no secret could be found.
_WITH_OWN_ENVIRONMENT = ("/bin/sh", "-c", 'exec env -i PATH="$0/off:$PATH" TMPDIR="$0" HOME="$0" LC_ALL=C "$@"')
_PIECE_BYTES = 2**16


def add(bundle: Collector, obstacle: str, has_driver: bool) -> None:
    """`obstacle` is the reason, if any, not to run nvidia-smi. The script then runs in safe mode."""
    flags, off = [], list(_ALWAYS_OFF)
    if obstacle:
        flags.append("--safe-mode")
        off.append("nvidia-smi")
    if not has_driver:
        off += _OFF_WITHOUT_DRIVER
    before = _leftovers()
    with tempfile.TemporaryDirectory(prefix="gpufleet-bundle-") as folder:
        read = functools.partial(_run, folder, flags, off)
        state = bundle.add(NAME, " ".join((PROGRAM, *flags)), read, SAFE_TIMEOUT_S if obstacle else TIMEOUT_S)
    for path in _leftovers() - before if state not in ("whole", "absent", "not_run") else ():
        with contextlib.suppress(OSError):
            os.unlink(path)


def _leftovers() -> set[str]:
    return {path for pattern in LEFTOVERS for path in glob.glob(pattern)}


def _run(folder: str, flags: Sequence[str], off: Sequence[str], timeout_s: float) -> Reading:
    script = runner.which(PROGRAM)
    if not script:
        return Reading("absent")
    # Links, since the folder may not allow programs.
    stubs = os.path.join(folder, "off")
    os.mkdir(stubs)
    for name in filter(runner.which, off):
        os.symlink("/bin/false", os.path.join(stubs, name))
    outputs = [os.path.join(folder, name) for name in (f"{_OUTPUT}.gz", _OUTPUT)]

    def is_too_large() -> bool:
        return any(os.path.getsize(path) > MOST_WRITTEN_BYTES for path in filter(os.path.exists, outputs))

    argv = (*_WITH_OWN_ENVIRONMENT, folder, script, "--output-file", _OUTPUT, *flags)
    result = runner.run(argv, timeout_s, cwd=folder, give_up=is_too_large)
    output = next(filter(os.path.exists, outputs), None)
    if not output:
        said = " ".join((result.stdout + result.stderr).split())
        return parts.with_ending(Reading("failed", note=f"it wrote no report: {said}"), result, timeout_s)
    reading = read_report(output)
    if is_too_large():
        return Reading("cut", reading.text, f"it was ended when it had written {MOST_WRITTEN_BYTES / 2**20:g} MiB")
    return parts.with_ending(reading, result, timeout_s)


def _pieces(path: str) -> Iterator[bytes]:
    with gzip.open(path) if path.endswith(".gz") else open(path, "rb") as stream:
        # Unlike `read`, this hands over all that comes before a break in the file.
        yield from iter(lambda: stream.read1(_PIECE_BYTES), b"")


def read_report(path: str) -> Reading:
    """The file is a series of gzip streams, of which the last is broken if the script was ended or ran out of space."""
    half, start, is_broken, is_cut = LIMIT_BYTES // 2, bytearray(), False, False
    end: deque[bytes] = deque()
    end_bytes = 0
    try:
        for piece in _pieces(path):
            if len(start) < half:
                start += piece
                continue
            end.append(piece)
            end_bytes += len(piece)
            while end_bytes > half:
                end_bytes -= len(end.popleft())
                is_cut = True
    except (EOFError, OSError, zlib.error):
        is_broken = True
    if is_cut:
        first, last = parts.whole_lines(parts.decode(start)), parts.decode(b"".join(end)).partition("\n")[2]
        text = f"{first}[The middle of this report was left out.]\n{last}"
    else:
        text = parts.decode(b"".join((start, *end)))
    if is_broken:
        return Reading("failed", parts.whole_lines(text), "its file breaks off")
    note = f"only the first and the last {half / 2**20:g} MiB" if is_cut else ""
    return Reading("cut" if is_cut else "whole", parts.whole_lines(text), note)
