"""The initramfs, as initramfs-tools builds it, or dracut where that has taken its place."""

from __future__ import annotations

import os

from ..._core.files import Changes
from ..._core.runner import Result, run, which
from .. import dracut_conf

REMEDY = "Look for a hook in /etc/initramfs-tools that leaves it out, or for update_initramfs=no."
_TIMEOUT_S = 900


def path(release: str) -> str:
    return f"/boot/initrd.img-{release}"


def include(file: str, is_wanted: bool, changes: Changes) -> None:
    if which("dracut"):
        dracut_conf.include(file, is_wanted, changes)


def listing(release: str) -> list[str] | None:
    result = run(["lsinitramfs" if which("lsinitramfs") else "lsinitrd", path(release)], _TIMEOUT_S)
    return result.stdout.splitlines() if result.ok else None


def rebuild(release: str) -> Result:
    if which("update-initramfs"):
        return run(["update-initramfs", "-u" if os.path.exists(path(release)) else "-c", "-k", release], _TIMEOUT_S)
    return run(["dracut", "-f", path(release), release], _TIMEOUT_S)
