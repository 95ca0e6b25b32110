"""Copies of replaced files. They are kept apart, since CRI-O and CDI read whatever lies beside the original."""

from __future__ import annotations

import glob
import hashlib
import os

from .._core import state
from .._core.files import read_text, write_text


def keep(path: str) -> str | None:
    """Where the copy is, or None if there is no such file. The same content is kept once."""
    text = read_text(path)
    if text is None:
        return None
    digest = hashlib.sha256(text.encode("utf-8", "surrogateescape")).hexdigest()[:12]
    copy = os.path.join(state.DIRECTORY, "backups", f"{path.lstrip('/')}.{digest}")
    write_text(copy, text, 0o600)
    return copy


def of(path: str) -> list[str]:
    """The text of each copy of the file, the oldest first."""
    stems = (os.path.join(folder, "backups", path.lstrip("/")) for folder in (state.receipts(), state.DIRECTORY))
    copies = sorted((copy for stem in stems for copy in glob.glob(f"{glob.escape(stem)}.*")), key=os.path.getmtime)
    return [read_text(copy) or "" for copy in copies]
