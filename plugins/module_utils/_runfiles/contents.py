"""The record of what a runfile or an archive has installed: each file's size, by its path below the prefix."""

from __future__ import annotations

import os
from typing import Mapping


def sizes(prefix: str) -> dict[str, int]:
    paths = (os.path.join(folder, name) for folder, _folders, names in os.walk(prefix) for name in names)
    return {os.path.relpath(path, prefix): os.lstat(path).st_size for path in paths}


def added(prefix: str, recorded: Mapping[str, int]) -> list[str]:
    """What someone else has put there. A link to a recorded file beside it, as ldconfig makes them, does not count."""

    def leads_to_ours(name: str) -> bool:
        path = os.path.join(prefix, name)
        return os.path.islink(path) and os.path.join(os.path.dirname(name), os.readlink(path)) in recorded

    return sorted(name for name in sizes(prefix) if name not in recorded and not leads_to_ours(name))


def damage(prefix: str, recorded: Mapping[str, int]) -> str | None:
    """Names the first file that is not as recorded."""
    for name, size in recorded.items():
        path = os.path.join(prefix, name)
        if not os.path.lexists(path) or os.lstat(path).st_size != size:
            return f"{path} is missing or altered"
    return None
