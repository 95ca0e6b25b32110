"""Our marked block in a file that the site edits too."""

from __future__ import annotations

import re
from typing import Sequence

from . import state
from .errors import GpufleetError
from .files import Changes, read_text, refuse_masked, write_sites_file

_BEGIN, _END = "# BEGIN gpufleet.cluster", "# END gpufleet.cluster"
_BLOCK = re.compile(
    rf"^{re.escape(_BEGIN)}\r?\n(?:(?!{re.escape(_BEGIN)}).*\n)*?{re.escape(_END)}\r?$\n?", re.MULTILINE
)


#: By path, the lines of a block that uninstall.yml has left in the file without its marks.
_HANDED_OVER = "handed-over"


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


def sites_part(path: str, text: str) -> str:
    """The file's text without our block, and without our former lines if nobody has edited them."""
    lines = state.load(_HANDED_OVER).get(path)
    return re.sub(rf"(?m)^{re.escape(lines)}", "", without(text), count=1) if lines else without(text)


def handed_over() -> list[str]:
    return list(state.load(_HANDED_OVER))


def hand_over(path: str, changes: Changes) -> None:
    """Removes the block's marks and comments, so that its settings stay in force as the site's own."""
    before = _read(path)
    block = content(before)
    if not block:
        return
    lines = "".join(line for line in block.splitlines(keepends=True) if not line.startswith("#"))
    changes.note(path, block, lines, "file")
    if not changes.check_mode:
        state.save(_HANDED_OVER, {**state.load(_HANDED_OVER), path: lines})
        write_sites_file(path, before.replace(block, lines))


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
    theirs, old = sites_part(path, before), content(before)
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
        if path in handed_over():
            state.save(_HANDED_OVER, {name: text for name, text in state.load(_HANDED_OVER).items() if name != path})
    return True
