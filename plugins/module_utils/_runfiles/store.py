"""Runfiles and archives on a node, each under its checksum, in a folder that only root can enter."""

from __future__ import annotations

import os
import re
from typing import Any, Collection

from .._core import download, state
from .._core.errors import GpufleetError
from .._core.files import list_dir, sha256
from .._core.plan_items import Item

FILE_OPTIONS: dict[str, Any] = {"url": {"type": "str", "required": True}, "sha256": {"type": "str", "required": True}}


def folder() -> str:
    return os.path.join(state.DIRECTORY, "downloads")


def path_of(checksum: str) -> str:
    if not re.fullmatch("[0-9a-f]{64}", checksum):
        raise GpufleetError(f"{checksum!r} is not a SHA-256.", "Give the 64 digits that `sha256sum` prints.")
    return os.path.join(folder(), checksum)


def downloads(title: str, checksum: str | None) -> list[Item]:
    """For the change plan. A dry run asks no server, so the size is not known."""
    return [] if checksum and os.path.exists(path_of(checksum)) else [Item("download", title)]


def obtain(url: str | None, checksum: str, access: download.Access) -> str:
    """A copy that has just been checked. Even a local file is copied, so that nobody can swap it after the check."""
    path = path_of(checksum)
    os.makedirs(os.path.dirname(folder()), exist_ok=True)
    os.makedirs(folder(), 0o700, exist_ok=True)
    if sha256(path) != checksum:
        try:
            if not url:
                raise GpufleetError(f"the node has no intact copy of {checksum}")
            download.fetch(url, path, checksum, access)
        except GpufleetError as error:
            raise GpufleetError(f"Refused: {error.problem}.", "Nothing was run or unpacked.") from error
    return path


def prune(kept: Collection[str | None]) -> None:
    for name in (name for name in list_dir(folder()) if name not in kept and os.path.isfile(f"{folder()}/{name}")):
        os.unlink(os.path.join(folder(), name))
