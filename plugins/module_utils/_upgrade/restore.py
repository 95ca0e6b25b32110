"""Rolls a node back to the packages and files in its journal, from the copies on the node. Safe to repeat."""

from __future__ import annotations

from typing import Any, Mapping

from .._boot import default_kernel, dkms, initramfs, modprobe, requests
from .._core.download import Access
from .._core.errors import GpufleetError
from .._core.files import Changes, read_text
from .._core.runner import which
from .._cuda import cuda_environment
from .._guard.local import who_is_hurt
from .._guard.model import Act
from .._journal.journal import Journal, restore_blanked_names
from .._packages import build_log, dependencies, holds, integrity
from .._packages.existing import needed_by
from .._packages.pinned_set import confirm, note_steps
from .._packages.record import Record
from .._platform import database, kernel_layout, pins, stage, upgrades
from .._platform.model import Installed, Step
from .._probes import driver, kernels, ofed
from .._rdma import activation, stack
from .._runfiles import driver as runfile
from . import snapshot

#: Each package's version, or None for one that is to go.
Wanted = Mapping[str, "str | None"]


def differences(journal: Journal, installed: Mapping[str, Installed]) -> dict[str, str | None]:
    known = {*journal.installed, *installed}
    names = set(restore_blanked_names(journal.moved, known))
    for name in snapshot.moved_sets(journal):
        names.update(journal.records.get(name, {}).get("packages", ()), Record.load(name).packages)
    wanted = {name: journal.installed.get(name) for name in names}
    for name in _needed_kernels(journal, wanted, installed):
        del wanted[name]
    spare = (
        set(restore_blanked_names(journal.added, known)).intersection(installed).difference(journal.installed, wanted)
    )
    if spare:
        spare &= upgrades.here().installed_as_dependencies()
        staying = set(installed) - spare - set(wanted)
        wanted.update(dict.fromkeys(spare - needed_by(staying, dict(installed))))

    def differs(name: str) -> bool:
        found = installed.get(name)
        return wanted[name] != (found and found.package.version) or bool(found and not found.complete)

    return {name: wanted[name] for name in sorted(filter(differs, wanted))}


def _needed_kernels(journal: Journal, wanted: Wanted, installed: Mapping[str, Installed]) -> set[str]:
    """A new kernel's packages stay if one of the site's has come to need them, as kernel-devel-matched may."""
    layout, staying = kernel_layout.here(), installed.keys() - {*wanted, *journal.added}
    going = {name for name, at in wanted.items() if not at and name in installed}
    found: set[str] = set()
    for release in layout.bootable() if journal.kernel else ():
        own = {name for name in going if layout.belongs_to(name, release)}
        without = {name: item for name, item in installed.items() if name not in own}
        if own and dependencies.lost(staying, without) != dependencies.lost(staying, installed):
            found |= own | (needed_by(own, installed) & going)
    return found


def lacking(wanted: Wanted, installed: Mapping[str, Installed]) -> list[str]:
    copies = stage.files()
    needed = (
        (name, at)
        for name, at in wanted.items()
        if at and not (name in installed and installed[name].package.version == at)
    )
    return [f"{name} {at}" for name, at in needed if (name, at) not in copies]


def _lost(journal: Journal, wanted: Wanted, installed: Mapping[str, Installed]) -> list[str]:
    """What the rollback needs, and the node no longer has."""
    has_kernel = not _awaits_boot(journal) or journal.kernel in kernel_layout.here().bootable()
    return [*lacking(wanted, installed), *runfile.lacks(journal), *([] if has_kernel else [f"kernel {journal.kernel}"])]


def dry_run() -> dict[str, Any]:
    journal, installed = Journal.load(), database.here().installed()
    wanted = differences(journal, installed) if journal.phase else {}
    steps = [
        Step(name, installed[name].package.version if name in installed else None, at) for name, at in wanted.items()
    ]
    return {
        "steps": list(map(vars, steps)),
        "lacks": _lost(journal, wanted, installed),
        "versions": journal.versions,
        "files": [path for path, text in journal.files.items() if read_text(path) != text],
    }


def restore(follows_ofed: bool, module_dir: str | None, changes: Changes, lock_timeout_s: float) -> None:
    """While a new kernel runs, it does only what the old one needs to boot. The call after the reboot does the rest."""
    journal = Journal.load()
    if journal.kernel and _awaits_boot(journal) and dkms.is_current(journal.kernel):
        default_kernel.choose(journal.kernel, changes)
        return
    sets = snapshot.moved_sets(journal)
    database.here().wait_for_lock(lock_timeout_s)
    database.here().recover()
    installed = database.here().installed()
    wanted = differences(journal, installed)
    # Signed modules: those of the old kernel went with the old driver.
    if _awaits_boot(journal):
        needed = set(kernel_layout.here().package_names(kernels.running())).intersection(installed)
        needed |= needed_by(needed, installed)
        wanted = {name: at for name, at in wanted.items() if at or name not in needed}
    _refuse_lost(_lost(journal, wanted, installed))
    old = runfile.Runfile(**journal.runfile) if journal.runfile else None
    if old and not runfile.is_installed(old):
        # Before the driver that the node has now goes.
        runfile.obtain(old, Access())
    if wanted:
        _transact(wanted, changes, lock_timeout_s)
    _restore_sets(journal, sets, changes, lock_timeout_s)
    if old:
        runfile.converge(old, True, Access(), changes)
    if "cuda" in sets and journal.default_cuda:
        cuda_environment.converge([journal.default_cuda], module_dir, changes)
    if wanted:
        # The forward move's request would count as one that a reboot has already failed to meet.
        requests.withdraw("rdma", changes)
    _restore_boot(journal, follows_ofed, changes)


def _awaits_boot(journal: Journal) -> bool:
    return journal.kernel not in (None, kernels.running())


def _restore_boot(journal: Journal, follows_ofed: bool, changes: Changes) -> None:
    if journal.kernel:
        default_kernel.choose(journal.kernel, changes)
    modprobe.set_options_text(journal.files[driver.OPTIONS_FILE], changes)
    changes.file(activation.MODULES_FILE, journal.files[activation.MODULES_FILE])
    initramfs.keep_file(stack.INITRAMFS_MARK, journal.files[stack.INITRAMFS_MARK], changes)
    if driver.library_version() and which("dkms"):
        if journal.kernel and _awaits_boot(journal):
            # An RPM builds only for the running kernel, on which the old driver need not build at all.
            dkms.build_for(journal.kernel, changes)
        else:
            dkms.build_missing(changes, follow_ofed=follows_ofed)
    if "rdma" in snapshot.moved_sets(journal):
        is_stale = ofed.loaded() and not ofed.installed(kernels.running())
        release = ofed.installed(kernels.running())
        stack.ask_for_reboot(bool(is_stale) or stack.awaits_boot(release), release, changes)


def _refuse_lost(lost: list[str]) -> None:
    if lost:
        raise GpufleetError(
            f"The node has no copy of {', '.join(lost)}.", "Put the old version in the inventory, and upgrade to it."
        )


def _transact(wanted: Wanted, changes: Changes, lock_timeout_s: float) -> None:
    jobs = who_is_hurt(Act.REPLACE)
    if jobs:
        raise GpufleetError(f"Nothing was rolled back, since {jobs}.")
    copies = stage.files()
    archives = [copies[name, at] for name, at in wanted.items() if at and (name, at) in copies]
    remove = [name for name, at in wanted.items() if not at]

    def approve(steps: list[Step]) -> None:
        others = [step.name for step in steps if not step.after and step.name not in remove]
        if others:
            raise GpufleetError(
                f"The rollback would remove {', '.join(others)}.", "Remove them yourself if they may go."
            )
        note_steps(steps, changes)

    result = upgrades.here().install_archives(archives, remove, approve, lock_timeout_s)
    if not result.ok:
        raise GpufleetError(f"Could not reinstall the old packages. {build_log.describe(result)}")
    fresh = {name: at for name, at in wanted.items() if at}
    confirm(fresh, database.here().installed())
    integrity.remember(integrity.survey(fresh))


def _restore_sets(journal: Journal, sets: list[str], changes: Changes, lock_timeout_s: float) -> None:
    for name in sets:
        record = journal.records.get(name)
        pins.here().pin(name, record["packages"] if record else {}, changes)
        holds.converge(name, journal.holds.get(name, ()), changes, lock_timeout_s)
        if record:
            Record(**record).save(name)
        else:
            Record.forget(name)
    if journal.kernel or "nvidia_driver" in sets:
        holds.converge(holds.KERNEL_POLICY, journal.holds[holds.KERNEL_POLICY], changes, lock_timeout_s)
