"""Kernels on Enterprise Linux: the same packages in several versions at once, and an entry for each in GRUB's menu.

A release is `VERSION-RELEASE.ARCH`, followed by its flavour if it has one, as in 5.14.0-570.el9.aarch64+64k.
"""

from __future__ import annotations

from ..._core.files import list_dir, peek
from .. import boot_files, grub_menu
from . import bls, notation

_NAMES = [f"kernel{flavour}{debug}" for flavour in ("", "-64k", "-rt", "-rt-64k") for debug in ("", "-debug")]
HEADERS_PREFIX: tuple[str, ...] = tuple(f"{name}-devel-" for name in _NAMES)
EXTRA_MODULES_PREFIX: tuple[str, ...] = tuple(f"{name}-modules-extra-" for name in _NAMES)
#: DKMS needs one of these, which needs one particular kernel. Unless it is protected, dnf removes DKMS and the driver
#: along with that kernel, as in `dnf remove --oldinstallonly`.
PROTECTED = tuple(f"{name}-devel-matched" for name in _NAMES)
_IMAGE_PREFIX = "vmlinuz-"
#: The empty one is the package that only requires the others.
_PARTS = ("", "core", "modules-core", "modules", "modules-extra", "devel")
_RARE_PARTS = ("modules-internal", "modules-partner", "uki-virt", "uki-virt-addons")


def default_entry() -> tuple[str | None, tuple[str, ...]]:
    return grub_menu.default_entry(bls.menu(), peek(bls.environment_file()))


def boot_fault() -> grub_menu.Fault | None:
    return grub_menu.fault(bls.menu(), peek(bls.environment_file()), lambda path: boot_files.exists(bls.BOOT, path))


def bootable() -> list[str]:
    """Without the rescue image, which belongs to no package. A kernel comes before its build for debugging."""
    images = (name[len(_IMAGE_PREFIX) :] for name in list_dir(bls.BOOT) if name.startswith(_IMAGE_PREFIX))
    releases = [release for release in images if not release.startswith(bls.RESCUE)]
    return sorted(
        releases,
        key=lambda release: (notation.sort_key(release.partition("+")[0]), not release.endswith("debug")),
        reverse=True,
    )


def package_name(part: str, release: str) -> str:
    """The key of a part, as in kernel-64k-devel-VERSION-RELEASE.ARCH for "devel". The kernel's own package has none."""
    version, _plus, flavour = release.partition("+")
    return "-".join(filter(None, ("kernel", flavour, part, version)))


def package_names(release: str) -> list[str]:
    return [package_name(part, release) for part in _PARTS]


def image_names(release: str) -> list[str]:
    return [package_name("core", release)]


def belongs_to(name: str, release: str) -> bool:
    return any(name == package_name(part, release) for part in (*_PARTS, *_RARE_PARTS))


def is_shared_by(name: str, release: str) -> bool:
    """Each flavour has a whole set of packages."""
    return False
