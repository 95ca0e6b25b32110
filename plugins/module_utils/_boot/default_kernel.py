"""Makes one installed kernel the one that boots."""

from __future__ import annotations

from .._core.files import Changes
from .._core.reboot_reasons import RebootReason
from .._platform import boot_loader
from .._probes import kernels
from . import initramfs, requests


def choose(release: str, changes: Changes) -> None:
    initramfs.prepare(release, changes)
    boot_loader.here().set_default(release, lambda: kernels.boot_candidates()[0], changes)
    if kernels.running() == release:
        requests.withdraw("kernel", changes)
    else:
        requests.ask("kernel", [RebootReason("kernel", (release,))], changes)
