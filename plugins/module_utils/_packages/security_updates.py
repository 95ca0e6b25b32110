"""The security updates that our holds keep back, as far as the node's own package lists know."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Collection, Mapping

from .._platform import database, notation, security
from .._platform.index import Index
from .._platform.model import Package
from . import holds


@dataclass(frozen=True)
class Update:
    #: The package set or the policy that holds it.
    owner: str
    name: str
    installed: str
    offered: str


@dataclass(frozen=True)
class Survey:
    updates: list[Update] = field(default_factory=list)
    running_kernel: str = ""
    #: The release of a newer kernel, which has packages of other names.
    kernel: str | None = None
    #: Whether an upgrade finds that kernel by itself.
    has_kernel_metapackage: bool = False
    is_anything_held: bool = False
    #: These two are as in `SecurityLists`.
    ages_days: dict[str, float] = field(default_factory=dict)
    unfetched: list[str] = field(default_factory=list)


def survey(origins: Mapping[str, str], of_any_origin: Collection[str], running_kernel: str) -> Survey:
    """`origins` has the origin that each set takes its packages from, but for those `of_any_origin`."""
    installed, system = database.here().installed(), security.here()
    held = {
        owner: sorted(name for name in names if name in installed and installed[name].held)
        for owner, names in holds.by_owner().items()
    }
    if not any(held.values()):
        return Survey()
    lists = system.lists()
    of_kernel = held.get(holds.KERNEL_POLICY, [])
    metapackages = system.kernel_metapackages(of_kernel)
    updates = []
    for owner, names in held.items():
        for package in (installed[name].package for name in names if name not in metapackages):
            origin = "" if package.name in of_any_origin else origins.get(owner, "")
            if offered := _offered(package, origin, lists.offers):
                updates.append(Update(owner, package.name, package.version, offered))
    kernel = system.newer_kernel(running_kernel, of_kernel, lists.offers) if of_kernel else None
    return Survey(updates, running_kernel, kernel, bool(metapackages), True, lists.ages_days, lists.unfetched)


def _offered(package: Package, origin: str, offers: Index) -> str | None:
    """Ubuntu's drivers have the names of NVIDIA's, and are no updates of them: the two do not mix."""
    # Ubuntu's extended maintenance has the origins UbuntuESM and UbuntuESMApps.
    newest = next((item for item in offers.offered(package.name) if item.origin.startswith(origin)), None)
    sort_key = notation.here().sort_key
    return newest.version if newest and sort_key(newest.version) > sort_key(package.version) else None
