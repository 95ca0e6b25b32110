"""Kernels on Debian and Ubuntu: one package for each part of each release, and GRUB's menu to choose among them."""

from __future__ import annotations

import re

from ..._core.files import list_dir, peek
from .. import boot_files, grub_menu
from . import notation

MENU = "/boot/grub/grub.cfg"
ENVIRONMENT = "/boot/grub/grubenv"
HEADERS_PREFIX: tuple[str, ...] = ("linux-headers-",)
EXTRA_MODULES_PREFIX: tuple[str, ...] = ("linux-modules-extra-",)
_IMAGE_PREFIX = "vmlinuz-"
_PARTS = ("image", "image-unsigned", "modules", "modules-extra", "headers")


def default_entry() -> tuple[str | None, tuple[str, ...]]:
    return grub_menu.default_entry(peek(MENU), peek(ENVIRONMENT))


def boot_fault() -> grub_menu.Fault | None:
    return grub_menu.fault(peek(MENU), peek(ENVIRONMENT), lambda path: boot_files.exists("/boot", path))


def bootable() -> list[str]:
    releases = (name[len(_IMAGE_PREFIX) :] for name in list_dir("/boot") if name.startswith(_IMAGE_PREFIX))
    return sorted(releases, key=notation.sort_key, reverse=True)


def package_names(release: str) -> list[str]:
    return [*(f"linux-{part}-{release}" for part in _PARTS), f"linux-image-{release}-unsigned"]


def image_names(release: str) -> list[str]:
    return [name for name in package_names(release) if name.startswith("linux-image-")]


def belongs_to(name: str, release: str) -> bool:
    return name.startswith("linux-") and name.endswith((f"-{release}", f"-{release}-unsigned"))


def is_shared_by(name: str, release: str) -> bool:
    """As Ubuntu's linux-headers-6.8.0-90, and Debian's linux-headers-6.1.0-50-common or linux-kbuild-6.12.48+deb13."""
    version = re.match(r"[^-]+(-[0-9]+)?", release)
    return bool(version and name.startswith("linux-") and name.endswith((f"-{version[0]}", f"-{version[0]}-common")))
