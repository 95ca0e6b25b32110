"""Keeps the next boot's initramfs in step with a modprobe file.

Whether a rebuild is due is read from the image and not from a handler, so an interrupted run is finished by the next.
"""

from __future__ import annotations

import hashlib
import os
from typing import Any

from .._core import state
from .._core.errors import GpufleetError
from .._core.files import Changes
from .._platform import boot_image, kernel_layout
from .._probes import kernels


def keep_file(path: str, text: str | None, changes: Changes) -> None:
    """Writes the file, or removes it for None, and brings the image in line."""
    boot_image.here().include(path, text is not None, changes)
    converge(path, text, changes.file(path, text), changes)


def converge(path: str, text: str | None, just_changed: bool, changes: Changes) -> None:
    """Rebuilds the image unless it holds `path` as it is now, or lacks it when `text` is None."""
    release = kernels.boot_candidates()[0]
    image = boot_image.here().path(release)
    if not os.path.exists(image):
        return
    key = f"initramfs/{os.path.basename(path)}"
    seen = state.load(key)
    # Listing an image takes seconds, so one that has been checked is known by its size and time.
    if seen == _stamp(image, text) or (text is None and not seen and not just_changed):
        return
    if just_changed or not _is_current(release, path, text):
        changes.note_follow_up(image, f"without the current {path}", "rebuilt")
        if not changes.check_mode:
            result = boot_image.here().rebuild(release)
            result.check(f"rebuild the initramfs of {release}", "Do not reboot before it is rebuilt.")
            if not _is_current(release, path, text):
                raise GpufleetError(
                    f"{path} is {'missing from' if text else 'still in'} the initramfs of {release} after a rebuild.",
                    boot_image.here().REMEDY,
                )
    if not changes.check_mode:
        state.save(key, _stamp(image, text))


def build_if_missing(changes: Changes) -> None:
    """The image that the next boot's entry names."""
    if kernel_layout.here().boot_fault() == "no_initramfs":
        _build(kernels.boot_candidates()[0], changes)


def prepare(release: str, changes: Changes) -> None:
    """For a kernel that is to become the default. update-grub names only an image that exists."""
    if release in kernel_layout.here().bootable() and _has_image(kernels.running()) and not _has_image(release):
        _build(release, changes)


def _has_image(release: str) -> bool:
    image = boot_image.here().path(release)
    return os.path.exists(image) and os.path.getsize(image) > 0


def _build(release: str, changes: Changes) -> None:
    changes.note(boot_image.here().path(release), "missing", "built")
    if not changes.check_mode:
        remedy = "Do not boot that kernel before it has one."
        boot_image.here().rebuild(release).check(f"build the initramfs of {release}", remedy)
        if not _has_image(release):
            raise GpufleetError(f"Kernel {release} still has no initramfs after a build.", remedy)


def _stamp(image: str, text: str | None) -> dict[str, Any]:
    status = os.stat(image)
    digest = hashlib.sha256((text or "").encode()).hexdigest()
    return {"image": image, "size_bytes": status.st_size, "modified_ns": status.st_mtime_ns, "file_sha256": digest}


def _is_current(release: str, path: str, text: str | None) -> bool:
    listing = boot_image.here().listing(release)
    if listing is None:
        return False
    is_listed = any(line.endswith(path.lstrip("/")) for line in listing)
    if text is None:
        return not is_listed
    return is_listed and os.stat(boot_image.here().path(release)).st_mtime_ns >= os.stat(path).st_mtime_ns
