"""The security updates that our holds keep back, as far as the node's own package lists know."""

from __future__ import annotations

import functools
from dataclasses import dataclass, field
from typing import Callable, Mapping

from .._platform import database, notation, security, versions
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


def survey(origins: Mapping[str, str], running_kernel: str) -> Survey:
    """`origins` has the origin that each set takes its packages from, where it has one."""
    installed, system = database.here().installed(), security.here()
    held = {
        owner: sorted(name for name in names if name in installed and installed[name].held)
        for owner, names in holds.by_owner().items()
    }
    if not any(held.values()):
        return Survey()
    lists, of_origin = system.lists(), functools.lru_cache(maxsize=None)(system.others)
    of_kernel = held.get(holds.KERNEL_POLICY, [])
    metapackages = system.kernel_metapackages(of_kernel)
    updates = [
        Update(owner, name, installed[name].package.version, offered)
        for owner, names in held.items()
        for name in names
        if name not in metapackages
        and (offered := _offered(installed[name].package, origins.get(owner, ""), lists.offers, of_origin))
    ]
    kernel = system.newer_kernel(running_kernel, of_kernel, lists.offers) if of_kernel else None
    return Survey(updates, running_kernel, kernel, bool(metapackages), True, lists.ages_days, lists.unfetched)


def _offered(package: Package, origin: str, offers: Index, of_origin: Callable[[str], Index]) -> str | None:
    """Ubuntu's drivers have the names of NVIDIA's, and the two do not mix.

    So the update of another origin's build counts only if it is a newer release, which the set's own origin has too.
    """
    sort_key = notation.here().sort_key
    newest = next(iter(offers.offered(package.name)), None)
    if not newest or sort_key(newest.version) <= sort_key(package.version):
        return None
    # Ubuntu's extended maintenance has the origins UbuntuESM and UbuntuESMApps.
    own = [] if newest.origin.startswith(origin) else of_origin(origin).offered(package.name)
    if not own:
        return newest.version
    release = versions.upstream(newest.version)
    if sort_key(release) <= sort_key(versions.upstream(package.version)):
        return None
    return next((item.version for item in own if versions.upstream(item.version) == release), None)
