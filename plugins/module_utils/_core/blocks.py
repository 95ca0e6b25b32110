"""Our marked block in a file that the site edits too."""

from __future__ import annotations

import re
from typing import Sequence

from .errors import GpufleetError
from .files import Changes, read_text, refuse_masked, write_sites_file

_BEGIN, _END = "# BEGIN gpufleet.cluster", "# END gpufleet.cluster"
_BLOCK = re.compile(
    rf"^{re.escape(_BEGIN)}\r?\n(?:(?!{re.escape(_BEGIN)}).*\n)*?{re.escape(_END)}\r?$\n?", re.MULTILINE
)


def content(text: str) -> str:
    return "".join(_BLOCK.findall(text))


def without(text: str) -> str:
    return _BLOCK.sub("", text)


def _read(path: str) -> str:
    refuse_masked(path)
    text = read_text(path) or ""
    if _BEGIN in without(text) or _END in without(text):
        raise GpufleetError(
            f"{path} has only one of the lines {_BEGIN!r} and {_END!r}.", "Remove it, or add the other."
        )
    return text


def obstacle(path: str) -> str | None:
    """Why `keep` would refuse the file, and what to do."""
    try:
        _read(path)
    except PermissionError:
        # A run that is not root's writes nothing.
        return None
    except (GpufleetError, OSError) as error:
        return str(error)
    return None


def keep(path: str, lines: Sequence[str], at_top: bool, changes: Changes) -> bool:
    """Makes the block hold `lines`, or removes it for none. The diff omits the rest, which may hold a password."""
    before = _read(path)
    theirs, old = without(before), content(before)
    block = "".join(f"{line}\n" for line in (_BEGIN, *lines, _END)) if lines else ""
    if block and theirs and not at_top:
        if not theirs.endswith("\n"):
            theirs += "\n"
        # A last line that ends in a backslash would swallow our first.
        if theirs.rstrip("\r\n").endswith("\\") and not theirs.endswith("\n\n"):
            theirs += "\n"
    after = block + theirs if at_top else theirs + block
    if after == before:
        return False
    changes.note(
        path, old if old != block else "(this block, in a place where other lines can override it)", block, "file"
    )
    if not changes.check_mode:
        write_sites_file(path, after)
    return True
