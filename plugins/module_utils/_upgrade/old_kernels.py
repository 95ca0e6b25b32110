"""The kernels that earlier upgrades installed, and their removal once nothing needs them."""

from __future__ import annotations

from typing import Collection, Mapping

from .._core import state
from .._core.errors import GpufleetError
from .._core.files import Changes
from .._journal.journal import DONE, INSTALLING, Journal
from .._packages import build_log, holds
from .._packages.existing import needed_by
from .._packages.pinned_set import note_steps
from .._packages.record import Record
from .._platform import database, kernel_layout, upgrades
from .._platform.model import Installed, Step
from .._probes import kernels

_NAME = "upgrade/kernels"


def ours() -> list[str]:
    """The last upgrade's kernel is read from its journal, which is all that release 0.1.0 kept."""
    journal, layout = Journal.load(), kernel_layout.here()
    stored = state.load(_NAME).get("releases", ())
    new = set(journal.moved).difference(journal.installed) if journal.phase == DONE else set()
    return [
        release
        for release in layout.bootable()
        if release in stored
        or (
            new.intersection(layout.image_names(release)) and not journal.installed.keys() & layout.image_names(release)
        )
    ]


def remember() -> None:
    """Before the journal is replaced."""
    if (releases := ours()) or state.load(_NAME):
        state.save(_NAME, {"releases": releases})


def removable(installed: Mapping[str, Installed], keep: Collection[str]) -> list[str]:
    """The packages of our other kernels. One stays whole if a package of it is held, pinned or needed by another."""
    layout = kernel_layout.here()
    # The hold on the kernel has moved on to the new one by the time that the old ones go.
    fixed = holds.foreign(holds.KERNEL_POLICY, dict(installed))
    fixed.update(name for owner in Record.names() for name in Record.load(owner).packages)
    going: set[str] = set()
    for release in (release for release in ours() if release not in keep):
        own = {name for name in installed if layout.belongs_to(name, release)}
        shared = {name for name in installed if layout.is_shared_by(name, release)}
        needed = fixed | needed_by(set(installed) - own - shared - going, installed)
        if own.isdisjoint(needed):
            going |= own | (shared - needed)
    return sorted(going)


def dry_run(target: str) -> list[Step]:
    """What an upgrade to `target` would remove."""
    installed = database.here().installed()
    names = removable(installed, [target, _fallback() or kernels.running()])
    return [Step(name, installed[name].package.version, None) for name in names]


def _fallback() -> str | None:
    """The kernel that the upgrade under way came from."""
    journal = Journal.load()
    return journal.kernel if journal.phase == INSTALLING else None


def remove(changes: Changes, lock_timeout_s: float) -> None:
    upcoming = kernels.boot_candidates()[0]
    names = removable(database.here().installed(), [kernels.running(), upcoming, _fallback() or ""])
    if not names:
        return

    def approve(steps: list[Step]) -> None:
        if others := [step.name for step in steps if step.name not in names]:
            raise GpufleetError(f"Removing the old kernels would also change {', '.join(others)}.")
        note_steps(steps, changes)

    result = upgrades.here().install_archives([], names, approve, lock_timeout_s)
    if not result.ok:
        raise GpufleetError(f"Could not remove the old kernels. {build_log.describe(result)}")
    if kernels.boot_candidates()[0] != upcoming:
        raise GpufleetError(f"Without the old kernels, the node would boot {kernels.boot_candidates()[0]}.")
    remember()
