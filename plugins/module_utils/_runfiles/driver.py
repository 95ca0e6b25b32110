"""Installs and removes a driver that comes as a runfile. Options and behaviour are from NVIDIA/nvidia-installer."""

from __future__ import annotations

import os
import re
import tempfile
from dataclasses import asdict, dataclass
from typing import Any, Mapping, Sequence

from .._boot import requests
from .._core import credentials, plan_items, state, systemd
from .._core.download import Access
from .._core.errors import GpufleetError
from .._core.files import HEADER, Changes, open_umask, peek
from .._core.findings import pending
from .._core.plan_items import Item
from .._core.reboot_reasons import RebootReason
from .._core.runner import run, which
from .._guard.local import who_is_hurt
from .._guard.model import Act
from .._journal.journal import Journal
from .._platform import versions
from .._probes import driver, kernels, runfile
from . import store

_RECORD = "runfiles/driver"
_REPLACED = "replaced-driver"
_TIMEOUT_S = 3600
_UPGRADE = "Run site.yml with --tags driver_upgrade, which drains each node first."
#: Daemons that keep the module in use, and would keep running on libraries that are gone.
_SERVICES = ("nvidia-dcgm-exporter", "nvidia-dcgm", "nvidia-imex", "nvidia-fabricmanager", "nvidia-persistenced")
#: From this branch on, the installer can leave the old module loaded. Before it, these too must let go of the module.
_TAKES_RUNNING_DRIVER = 545
_OTHER_USERS = ("display-manager", "gpud", "nvidia-gridd", "nvidia-powerd", "nvsm")
#: The runfile has the daemon, and only a sample of its unit.
_UNIT = "/etc/systemd/system/nvidia-persistenced.service"
_UNIT_TEXT = f"""\
# {HEADER}
[Unit]
Description=NVIDIA persistence daemon
Before=nvidia-fabricmanager.service

[Service]
Type=forking
ExecStart=/usr/bin/nvidia-persistenced --verbose

[Install]
WantedBy=multi-user.target
"""


@dataclass(frozen=True)
class Runfile:
    version: str
    #: None for one that was installed by hand, and of which there is no copy.
    sha256: str | None = None
    url: str | None = None
    kernel_modules: str = "open"
    compute_only: bool = True


def installed() -> Runfile | None:
    """The installer writes its log before its files, so only with its library does it count as installed."""
    version = runfile.version()
    if not version or driver.library_version() != version:
        return None
    module, record = kernels.nvidia_module(kernels.running()), state.load(_RECORD)
    if record.get("version") == version:
        return Runfile(**record)
    return Runfile(version, kernel_modules=module.kernel_modules if module else "proprietary", compute_only=False)


def is_installed(wanted: Runfile) -> bool:
    found = installed()
    return found is not None and (found.version, found.kernel_modules) == (wanted.version, wanted.kernel_modules)


def obtain(wanted: Runfile, access: Access) -> str:
    """The file's label is checked too, since it is easy to give the right checksum of the wrong runfile."""
    path = store.obtain(wanted.url, wanted.sha256 or "", access)
    with open(path, "rb") as stream:
        label = re.search(rb'(?m)^label="NVIDIA [^"\n]* for Linux-(\w+) ([0-9.]+)"', stream.read(2**16))
    found = f"{label[2].decode()} for {label[1].decode()}" if label else None
    if found != f"{wanted.version} for {os.uname().machine}":
        raise GpufleetError(
            f"Refused: {wanted.url} is {f'driver {found}' if found else 'not a runfile of the driver'}, "
            f"not {wanted.version} for {os.uname().machine}.",
            "Correct the runfile, or the version.",
        )
    return path


def arguments(wanted: Runfile) -> list[str]:
    """An option that the installer does not know is fatal. Its units and its own block on nouveau are not wanted."""
    branch = versions.numbers(wanted.version)[0]
    # A login screen is no job, and the boot that follows restarts its X server.
    options = ["--silent", "--dkms", "--no-nouveau-check", "--no-systemd", "--no-x-check"]
    if wanted.compute_only:
        options += ["--no-opengl-files", "--no-drm"]
    if branch >= _TAKES_RUNNING_DRIVER:
        options += ["--allow-installation-with-running-driver", "--no-rebuild-initramfs"]
    if branch >= 550:
        options.append("--skip-module-load")
    if branch >= 555:
        options.append(f"--kernel-module-type={wanted.kernel_modules}")
    elif wanted.kernel_modules == "open":
        options.append("-m=kernel-open")
    return options


def converge(wanted: Runfile, is_drained: bool, access: Access, changes: Changes) -> bool:
    """Whether the work is pending."""
    if not is_installed(wanted):
        if runfile.is_packaged():
            remedy = "Drain the node and remove those packages, or take the driver from packages."
            raise GpufleetError("The node has a driver from packages, and a runfile is not installed over one.", remedy)
        if _waits(f"install driver {wanted.version}", is_drained or not driver.loaded(), changes):
            return True
        found = installed()
        changes.note(
            "driver",
            f"{found.version} ({found.kernel_modules})" if found else "",
            f"{wanted.version} ({wanted.kernel_modules}), from its runfile",
            act=None,
        )
        changes.plan(Item("version", "driver", found.version if found else "", wanted.version))
        changes.plan(plan_items.of_package("the driver's runfile", found.version if found else None, wanted.version))
        changes.plan(*store.downloads(f"the runfile of driver {wanted.version}", wanted.sha256))
        if driver.loaded():
            changes.plan(Item("reboot", reason=str(RebootReason("runfile_installed", (wanted.version,)))))
        if not changes.check_mode:
            _install(wanted, obtain(wanted, access), changes)
    if not any(
        os.path.lexists(f"{folder}/nvidia-persistenced.service")
        for folder in ("/etc/systemd/system", "/lib/systemd/system")
    ):
        changes.file(_UNIT, _UNIT_TEXT)
    return False


def _waits(work: str, may_swap: bool, changes: Changes) -> bool:
    jobs = who_is_hurt(Act.REPLACE)
    if not may_swap or jobs:
        reason = str(jobs) if may_swap else "only an upgrade replaces the driver that the node has"
        changes.findings.append(pending("nvidia_driver", work, reason, _UPGRADE, "driver_upgrade"))
    return not may_swap or bool(jobs)


def _stop_services(names: Sequence[str] = _SERVICES) -> None:
    for name, unit in systemd.units([f"{name}.service" for name in names]).items():
        if unit.active:
            systemd.systemctl("stop", name).check(f"stop {name}")


def has_replaced_the_sites() -> bool:
    """Whether the node's driver stands in for one that was installed by hand. An uninstall then leaves it."""
    return bool(state.load(_REPLACED))


def _note_replacement() -> None:
    found = installed()
    if found and not found.sha256:
        state.save(_REPLACED, {"version": found.version})


def _install(wanted: Runfile, path: str, changes: Changes) -> None:
    _note_replacement()
    if driver.loaded():
        # The installer unloads the module if it can, and then nothing else would show that the node is due a boot.
        requests.ask("runfile", [RebootReason("runfile_installed", (wanted.version,))], changes)
        must_unload = versions.numbers(wanted.version)[0] < _TAKES_RUNNING_DRIVER
        _stop_services((*_OTHER_USERS, *_SERVICES) if must_unload else _SERVICES)
    state.forget(_RECORD)
    # Not /tmp, which is often small or allows no programs.
    with tempfile.TemporaryDirectory(dir=store.folder()) as scratch, open_umask():
        result = run(["sh", path, *arguments(wanted)], _TIMEOUT_S, {"TMPDIR": scratch}, cwd=scratch)
    result.check(f"install driver {wanted.version}", "See /var/log/nvidia-installer.log.")
    if driver.library_version() != wanted.version:
        raise GpufleetError(f"The installer reported success, but the libraries are {driver.library_version()}.")
    state.save(_RECORD, {**asdict(wanted), "url": wanted.url and credentials.without_query(wanted.url)})
    store.prune([wanted.sha256, (Journal.load().runfile or {}).get("sha256")])


def remove(is_drained: bool, changes: Changes) -> bool:
    """Whether the work is pending. The uninstaller exits with 0 whatever happens, so the files decide."""
    evidence, version = runfile.evidence(), runfile.version()
    if evidence:
        if _waits(f"replace the runfile's driver {version or ''}".strip() + " with packages", is_drained, changes):
            return True
        changes.note("driver", f"{version}, from a runfile", "", act=None)
        changes.plan(Item("remove", "the driver's runfile", version or ""))
        if driver.loaded():
            changes.plan(Item("reboot", reason=str(RebootReason("runfile_removed"))))
        if not changes.check_mode:
            _uninstall(version, changes)
    if HEADER in peek(_UNIT):
        if not changes.check_mode:
            systemd.systemctl("disable", "--no-reload", os.path.basename(_UNIT))
        changes.file(_UNIT, None)
    return False


def _uninstall(version: str | None, changes: Changes) -> None:
    _note_replacement()
    if driver.loaded():
        requests.ask("runfile", [RebootReason("runfile_removed")], changes)
    _stop_services()
    if which("nvidia-uninstall"):
        run(["nvidia-uninstall", "--silent", "--skip-module-unload"], _TIMEOUT_S).check("remove the runfile's driver")
    # It leaves a tree that DKMS has only built, and the next kernel would get that module.
    if version and os.path.isdir(f"/var/lib/dkms/nvidia/{version}"):
        run(["dkms", "remove", "-m", "nvidia", "-v", version, "--all"], _TIMEOUT_S).check(f"take {version} out of DKMS")
    state.forget(_RECORD)
    left = runfile.evidence()
    if left:
        raise GpufleetError(f"The runfile's driver has left {', '.join(left)}.", "Remove them, and run again.")


def stage(runfiles: Mapping[str, Any], access: Access, require_rollback: bool) -> dict[str, Any] | None:
    """Fetches the runfile that an upgrade brings, and the one for a rollback. Returns the latter, for the journal."""
    wanted, found = runfiles.get("wanted") and Runfile(**runfiles["wanted"]), installed()
    if wanted and is_installed(wanted):
        return None
    if wanted:
        obtain(wanted, access)
    if not (found and (wanted or runfiles.get("replace"))):
        return None
    found = Runfile(**{**asdict(found), **(runfiles.get("rollback") or {})}) if not found.sha256 else found
    if found.sha256:
        obtain(found, access)
    elif require_rollback:
        raise GpufleetError(f"There is no copy of driver {found.version}'s runfile, so a rollback would be impossible.")
    return asdict(found)


def lacks(journal: Journal) -> list[str]:
    """What a rollback needs and the node does not have."""
    old = Runfile(**journal.runfile) if journal.runfile else None
    is_lost = old and not is_installed(old) and not (old.sha256 and os.path.exists(store.path_of(old.sha256)))
    return [f"the runfile of driver {old.version}"] if old and is_lost else []
