"""The folder of the bundles on the controller, and the writing of one."""

from __future__ import annotations

import contextlib
import io
import itertools
import os
import re
import tarfile
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any
from urllib.parse import quote

from ...module_utils._core.errors import GpufleetError
from .._core.values import NONE
from .._report import store
from .._settings import loader

_REMEDY = "Set bundle_dir to a folder that you can write."
#: A file's name has at most 255 bytes.
_LONGEST_HOST = 200


def locate(typed: Mapping[str, Any], inventory_sources: Sequence[str]) -> Path:
    settings, problems = loader.load(typed)
    if problems:
        raise GpufleetError(f"{problems[0]['subject']} must be {problems[0]['expected']}.", problems[0]["remedy"])
    reports = settings["gpufleet_report_dir"]
    if reports in (None, NONE):
        reports = f"reports/{store.cluster_name(inventory_sources)}"
    return Path(os.path.expanduser(settings["bundle_dir"] or f"{reports}/bundles")).absolute()


def check(folder: Path) -> None:
    """Refuses a folder that could not be written. It makes none."""
    nearest = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
    if not nearest.is_dir():
        raise GpufleetError(f"The bundles cannot go in {folder}: {nearest} is not a folder.", _REMEDY)
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise GpufleetError(f"The bundles cannot go in {folder}: {nearest} is not writable.", _REMEDY)


def stem(host: str, created: datetime) -> str:
    """What would be a path, an option or a hidden file in the host's name is spelled as in a URL."""
    name = re.sub(r"^[.~-]", lambda match: f"%{ord(match[0]):02X}", quote(host, safe="", errors="replace"))
    return f"{name[:_LONGEST_HOST]}-{created:%Y%m%dT%H%M%SZ}"


def write(folder: Path, host: str, created: datetime, files: Iterable[tuple[str, bytes]]) -> Path:
    """The bundle appears whole, under a name that no other file has."""
    name = stem(host, created)
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=folder, prefix=".gpufleet-", suffix="~") as stream:
            with tarfile.open(f"{name}.tar.gz", "w:gz", stream, compresslevel=6) as archive:
                for path, content in files:
                    member = tarfile.TarInfo(f"{name}/{path}")
                    member.size, member.mode, member.mtime = len(content), 0o600, int(created.timestamp())
                    archive.addfile(member, io.BytesIO(content))
            stream.flush()
            os.fsync(stream.fileno())
            return _link(stream.name, folder, name)
    except OSError as error:
        raise GpufleetError(f"Could not write it in {folder}: {error.strerror}.", _REMEDY) from error


def _link(temporary: str, folder: Path, name: str) -> Path:
    """Unlike a rename, a link never replaces a file."""
    numbers, path = itertools.count(2), folder / f"{name}.tar.gz"
    while True:
        with contextlib.suppress(FileExistsError):
            os.link(temporary, path)
            return path
        path = folder / f"{name}-{next(numbers)}.tar.gz"
