"""Finds the files that GRUB's entries name. Their paths begin at the top of whichever file system holds /boot."""

from __future__ import annotations

import os


def exists(boot: str, named: str) -> bool:
    """An empty file, as a full disk leaves it, does not count."""
    places = (f"{boot}/{os.path.basename(named)}", f"{boot}{named}", named)
    return any(os.path.isfile(path) and os.path.getsize(path) for path in places)
