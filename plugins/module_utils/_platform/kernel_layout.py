"""Which kernel boots next, and how kernels are packaged."""

from __future__ import annotations

from typing import Protocol

from .detection import EL, nearest_family
from .grub_menu import Fault


class KernelLayout(Protocol):
    #: How the names of a kernel's build tree and of its optional modules may begin.
    HEADERS_PREFIX: tuple[str, ...]
    EXTRA_MODULES_PREFIX: tuple[str, ...]

    def default_entry(self) -> tuple[str | None, tuple[str, ...]]:
        """The release and the command line that the boot loader would boot. No release where it does not say."""

    def boot_fault(self) -> Fault | None:
        """What would keep that entry from booting, as far as its files show."""

    def bootable(self) -> list[str]:
        """The releases that have an image, newest first."""

    def package_names(self, release: str) -> list[str]:
        """Every name under which a part of this kernel may be installed."""

    def image_names(self, release: str) -> list[str]:
        """Those of them that may hold the image."""

    def belongs_to(self, name: str, release: str) -> bool:
        """Whether the package is of use only with this kernel, as its modules and its tools are."""

    def is_shared_by(self, name: str, release: str) -> bool:
        """Whether this kernel may share the package with other flavours of the same version."""


def here() -> KernelLayout:
    if nearest_family() == EL:
        from .el import kernels as el

        return el
    from .debian import kernels as debian

    return debian
