"""Writes the journal: the node as it is before anything moves, and each later phase."""

from __future__ import annotations

from dataclasses import asdict
from typing import Any, Mapping, Sequence

from .._boot import requests
from .._core.files import Changes, read_text
from .._journal.journal import DONE, INSTALLING, OPEN, ROLLED_BACK, Journal
from .._packages import holds
from .._packages.record import Record
from .._platform import database, stage
from .._platform.model import versions_of
from .._probes import driver, kernels, libraries
from .._rdma import activation, stack
from .._watch import config as watch
from . import old_kernels

FILES = (driver.OPTIONS_FILE, stack.INITRAMFS_MARK, activation.MODULES_FILE)


def begin(
    owner: Mapping[str, str], kinds: Sequence[str], staged: Mapping[str, Any], baseline: Mapping[str, Any]
) -> None:
    """An upgrade that was interrupted keeps the snapshot that it has."""
    journal = Journal.load()
    if journal.phase not in OPEN:
        old_kernels.remember()
        journal = Journal(
            installed=versions_of(database.here().installed()),
            records={name: asdict(Record.load(name)) for name in Record.names()},
            holds={owner: sorted(holds.owned(owner)) for owner in (*Record.names(), holds.KERNEL_POLICY)},
            files={path: read_text(path) for path in FILES},
            default_cuda=libraries.default_toolkit(),
            findings=baseline["findings"],
            versions=baseline["versions"],
            watched=watch.versions(),
        )
    journal.id, journal.began = owner["id"], owner["since"]
    journal.phase, journal.reason, journal.sets = INSTALLING, "", None
    journal.kinds = sorted({*journal.kinds, *kinds})
    journal.kernel = journal.kernel or (kernels.running() if staged["moves_kernel"] else None)
    journal.runfile = journal.runfile or staged.get("runfile")
    journal.moved = sorted({*journal.moved, *staged["moved"]})
    journal.added = sorted({*journal.added, *staged["added"]})
    journal.save()


def moved_sets(journal: Journal) -> list[str]:
    if journal.sets is not None:
        return journal.sets
    return [name for name in Record.names() if asdict(Record.load(name)) != journal.records.get(name)]


def set_phase(phase: str, reason: str | None) -> None:
    journal = Journal.load()
    journal.sets, journal.phase = moved_sets(journal), phase
    journal.reason = journal.reason if reason is None else reason
    journal.save()
    if phase == ROLLED_BACK and journal.watched is not None:
        watch.restore_versions(journal.watched)
    if phase in (DONE, ROLLED_BACK):
        for name in ("rdma", "kernel", "runfile"):
            # Or the next upgrade's request would count as one that a reboot has already failed to meet.
            requests.withdraw(name, Changes(check_mode=False))
        # What is installed now is kept for the rollback of the next upgrade, since upstream may drop it by then.
        installed = {(name, item.package.version) for name, item in database.here().installed().items()}
        stage.prune(installed.union(journal.installed.items()))
