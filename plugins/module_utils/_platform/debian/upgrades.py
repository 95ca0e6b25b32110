"""Choosing the kernel of an upgrade, and installing archives for a rollback.

The kernel's metapackages stay where they are. They keep the old kernel installed, and the archive would not offer them
again.
"""

from __future__ import annotations

import os
import re
import tempfile
from typing import Callable, Mapping, Sequence

from ..._core.errors import GpufleetError
from ..._core.runner import Result, run
from ..model import KERNEL_SET, Installed, Step
from ..sources import Sources
from . import apt, dpkg, notation, package_files
from .auto_updates import kernel_packages

_TIMEOUT_S = 300
_IMAGE = re.compile(r"linux-image-(?:unsigned-)?([0-9].*?)(?:-unsigned)?")
#: Ubuntu's signed modules, which belong to the driver's set.
_DRIVER = re.compile(r"linux-(modules|objects|signatures)-nvidia-[0-9]{3}")


def flavour(release: str) -> str:
    """generic for 6.8.0-90-generic, and amd64 for 6.12.48+deb13-amd64."""
    return re.sub(r"^[0-9][^-]*(-[0-9]+)?-", "", release)


def release_of_image(package: str) -> str | None:
    """None for a package that is not the image of one kernel."""
    match = _IMAGE.fullmatch(package)
    return match[1] if match else None


def choose_kernel(asked: str | None, in_use: Sequence[str], sources: Sources) -> tuple[str, list[str]]:
    installed, running = dpkg.installed(), in_use[0]
    with apt.session(sources) as session:
        release = asked or _newest(in_use, installed, session)
        own = [name for name in installed if name.startswith("linux-") and running in name and not _DRIVER.match(name)]
        names = [name.replace(running, release) for name in own] or [f"linux-image-{release}"]
        found = [name for name in names if name in installed or session.index.offered(name)]
        if release != running and not any(map(_IMAGE.fullmatch, found)):
            offered = (_IMAGE.fullmatch(name) for name in session.index.names())
            like = {match[1] for match in offered if match and flavour(match[1]) == flavour(running)}
            newest = sorted(like, key=notation.sort_key, reverse=True)[:5]
            raise GpufleetError(
                f"Kernel {release} is not offered; the newest are {', '.join(newest) or 'none'}.",
                "Correct upgrade_kernel.",
            )
    # Without its headers the driver could not be built, and preflight names them if they are not offered.
    if f"linux-headers-{running}" in installed:
        found.append(f"linux-headers-{release}")
    return release, sorted(set(found))


def _newest(in_use: Sequence[str], installed: Mapping[str, Installed], session: apt.Apt) -> str:
    """What the metapackages would bring if they were not held, or what an update has already brought."""
    metas = sorted(kernel_packages([], installed))
    priorities = session.site_priorities(KERNEL_SET, metas) if metas else {}
    releases = list(in_use)
    for name in metas:
        offers = [item for item in session.index.offered(name) if priorities.get((name, item.version), 0) >= 100]
        # The first of the highest priority is apt's candidate, and no backport.
        for candidate in sorted(offers, key=lambda item: -priorities[item.name, item.version])[:1]:
            images = (_IMAGE.fullmatch(group[0].name) for group in candidate.dependencies())
            releases += [match[1] for match in images if match]
    if not metas and len(releases) == 1:
        raise GpufleetError(
            "No kernel metapackage is installed, so nothing says which is the newest.", "Set upgrade_kernel."
        )
    return max((release for release in releases if flavour(release) == flavour(releases[0])), key=notation.sort_key)


def cached_archives() -> dict[tuple[str, str], str]:
    return package_files.archives_in(dpkg.apt_directory("Dir::Cache::archives"))


def installed_as_dependencies() -> set[str]:
    return set(run(["apt-mark", *dpkg.NO_CACHE_FILES, "showauto"], _TIMEOUT_S).stdout.split())


def install_archives(
    archives: Sequence[str], remove: Sequence[str], approve: Callable[[list[Step]], None], lock_timeout_s: float
) -> Result:
    with tempfile.TemporaryDirectory() as folder:
        # No source and no pin: all that apt can see is what is installed, and the files that it is given.
        empty = os.path.join(folder, "empty")
        os.makedirs(os.path.join(empty, "partial"))
        settings = {
            **dict.fromkeys(("Dir::Etc::sourceparts", "Dir::Etc::PreferencesParts"), os.path.join(empty, "partial")),
            **dict.fromkeys(("Dir::Etc::sourcelist", "Dir::Etc::Preferences"), os.devnull),
            "Dir::State::lists": empty,
            "APT::Sandbox::User": "root",
        }
        options = [word for name, value in settings.items() for word in ("-o", f"{name}={value}")]
        options += dpkg.NO_CACHE_FILES
        arguments = ["--fix-broken", "--reinstall", *(f"{name}-" for name in remove)]
        for number, archive in enumerate(archives):
            # apt would decode the %3a of an epoch in a file's name.
            arguments.append(os.path.join(folder, f"{number}.deb"))
            os.symlink(archive, arguments[-1])
        simulation = run(["apt-get", *options, "--simulate", *apt.INSTALL, *arguments], _TIMEOUT_S)
        approve(apt.parse_simulation(simulation.check("plan the rollback").stdout))
        return apt.install(options, arguments, lock_timeout_s)
