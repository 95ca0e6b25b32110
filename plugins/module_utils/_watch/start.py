"""Starts gpufleet-health from a copy of the archive in /run, where Python keeps its bytecode.

From a zip file Python would compile the checks again each minute, which takes longer than making them.
"""

from __future__ import annotations

import contextlib
import gc
import importlib
import os
import sys

#: Below the verdict's folder. Importing that name would compile what this is to spare.
COPIES = "/run/gpufleet/health/code"


def main() -> int:
    # Loading the checks makes many objects and no garbage.
    gc.set_threshold(100_000)
    archive = os.stat(sys.argv[0])
    copy = os.path.join(COPIES, f"{archive.st_ino}-{archive.st_mtime_ns}")
    if not os.path.isdir(copy) and os.geteuid() == 0:
        # The archive does too, if /run is full, or another process is unpacking it just now.
        with contextlib.suppress(OSError):
            _unpack(sys.argv[0], copy)
    if os.path.isdir(copy):
        sys.path[0] = copy
        for name in [name for name in sys.modules if name.partition(".")[0] == "gpufleet"]:
            del sys.modules[name]
    status: int = importlib.import_module("gpufleet._watch.cli").main()
    return status


def _unpack(archive: str, copy: str) -> None:
    import shutil

    # Whatever root's umask is, anyone may ask for the status.
    os.umask(0o022)
    unfinished = f"{copy}.{os.getpid()}"
    try:
        shutil.unpack_archive(archive, unfinished, "zip")
        os.rename(unfinished, copy)
    finally:
        shutil.rmtree(unfinished, ignore_errors=True)
