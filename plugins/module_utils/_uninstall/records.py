"""The collection's records on the node. They go last, since an interrupted uninstall carries on from them."""

from __future__ import annotations

import contextlib
import os
import shutil

from .._core import state
from .._core.files import Changes, list_dir
from .._gpu import declaration, summary
from .._packages import ownership
from .._packages.record import Record

#: These describe nothing that the default uninstall leaves on the node.
_OF_MANAGEMENT = ("packages", "holds", "upgrade", "maintenance", "staged", "downloads", "reboots", "health")
_MEMBERS = "former-members"


def members() -> dict[str, list[str]]:
    """By set, its packages, whoever has installed them."""
    return {**state.load(_MEMBERS), **{name: sorted(Record.load(name).packages) for name in Record.names()}}


def set_aside(changes: Changes) -> None:
    """What remains tells a later site.yml, or a full uninstall, which of the things on the node are ours."""
    entries = [name for name in list_dir(state.DIRECTORY) if name not in _read_at_boot()]
    if entries:
        changes.note(state.DIRECTORY, "present", f"what a later run needs of it is in {state.receipts()}", "delete")
    if entries and not changes.check_mode:
        # The package manager's log, which may be the only proof, is rotated away in time.
        ownership.save(ownership.installed_by_us())
        state.save(_MEMBERS, members())
        for name in list_dir(state.DIRECTORY):
            if name in _OF_MANAGEMENT:
                shutil.rmtree(os.path.join(state.DIRECTORY, name))
            elif name not in _read_at_boot():
                _move(name)
    if not changes.check_mode:
        with contextlib.suppress(OSError):
            os.rmdir(state.DIRECTORY)


def _read_at_boot() -> list[str]:
    """By the unit that restores the GPUs' layout and settings, on a node that has any."""
    return [os.path.basename(summary.program()), f"{declaration.SETTINGS}.json", f"{declaration.MIG}.json"]


def _move(name: str) -> None:
    source, target = os.path.join(state.DIRECTORY, name), os.path.join(state.receipts(), name)
    if os.path.isdir(source):
        shutil.copytree(source, target, dirs_exist_ok=True)
        shutil.rmtree(source)
    else:
        os.makedirs(state.receipts(), exist_ok=True)
        shutil.move(source, target)


def remove(changes: Changes) -> None:
    for folder in (state.receipts(), state.DIRECTORY):
        if list_dir(folder):
            changes.note(folder, "present", "", "delete")
        if os.path.isdir(folder) and not changes.check_mode:
            shutil.rmtree(folder)
