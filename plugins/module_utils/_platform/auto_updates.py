"""The system's automatic updates."""

from __future__ import annotations

from typing import Collection, Mapping, Protocol, Sequence

from .._core.files import Changes
from .._core.findings import Finding
from .detection import EL, supported_family
from .model import Installed


class AutoUpdates(Protocol):
    def exempt(self, patterns: Sequence[str], changes: Changes) -> None:
        """Keeps them off the packages whose whole names match, and from rebooting, even before they are turned on."""

    def release(self, changes: Changes) -> None:
        """Undoes `exempt`."""

    def kernel_packages(self, releases: Sequence[str], installed: Mapping[str, Installed]) -> set[str]:
        """The packages to hold, so that these kernels stay and no newer one comes."""

    def undone_holds(self, names: Collection[str]) -> list[Finding]:
        """A finding for each setting of the site's that lets an update move one of these, although it is held."""


def here() -> AutoUpdates:
    if supported_family() == EL:
        from .el import auto_updates as el

        return el
    from .debian import auto_updates as debian

    return debian
