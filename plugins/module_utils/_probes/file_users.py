"""Who uses a folder, here or over NFS, found without touching it. Only the guard reads this."""

from __future__ import annotations

import contextlib
import os
import re
import tempfile
from typing import Sequence

from .._core import isolated
from .._core.files import list_dir, peek
from .._core.runner import run
from . import processes
from .processes import Process

NFS_CLIENTS = "/proc/fs/nfsd/clients"
_TIMEOUT_S = 60


def working_in(folder: str) -> list[Process]:
    """Those that have it as their directory, or have a file open there."""
    return [process for process in processes.running() if _works_in(f"{processes.PROC}/{process.pid}", folder)]


def _works_in(base: str, folder: str) -> bool:
    for link in ("cwd", "root", "exe", *(f"fd/{number}" for number in list_dir(f"{base}/fd"))):
        with contextlib.suppress(OSError):
            if f"{os.readlink(f'{base}/{link}')}/".startswith(f"{folder.rstrip('/')}/"):
                return True
    return False


def running_from(prefixes: Sequence[str]) -> list[Process] | None:
    """Those that have such a path mapped, or on their command line. None if that could not be read in time."""
    files = {
        f"{processes.PROC}/{item.pid}/{name}": item for item in processes.running() for name in ("maps", "cmdline")
    }
    # In a file, since a toolkit has more programs and libraries than fit on a command line.
    with tempfile.NamedTemporaryFile() as patterns:
        patterns.write(b"\n".join(map(os.fsencode, prefixes)))
        patterns.flush()
        # In a child, since reading these files of a stuck process blocks.
        found = run(["xargs", "-0", "grep", "-lsFf", patterns.name], _TIMEOUT_S, stdin="\0".join(files).encode())
    return None if found.timed_out else list(dict.fromkeys(files[path] for path in found.stdout.splitlines()))


def nfs_clients(folder: str | None = None) -> list[str]:
    """The addresses of the version 4 clients that hold files on the folder's file system, or have any file open.

    Version 3 leaves no trace.
    """
    mark = "type: open"
    if folder:
        try:
            device = isolated.call(lambda: os.stat(folder).st_dev, _TIMEOUT_S)
        except FileNotFoundError:
            return []
        mark = f'superblock: "{os.major(device):02x}:{os.minor(device):02x}:'
    clients = (f"{NFS_CLIENTS}/{name}" for name in list_dir(NFS_CLIENTS))
    details = "\n".join(peek(f"{client}/info") for client in clients if mark in peek(f"{client}/states"))
    return re.findall(r'^address: "\[?([^\]"]+)\]?:[0-9]+"', details, re.MULTILINE)
