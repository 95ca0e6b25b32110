"""Removing packages with apt, which is shown no repository, and so can install nothing in their place."""

from __future__ import annotations

import glob
import hashlib
import os
import re
from typing import Collection, Sequence

from ..._core.files import Changes, list_dir
from ..._core.runner import Result, run
from ..model import Step
from . import apt, boot_loader, dpkg, pins
from .repositories import restore
from .repositories.layout import read_bytes

_TIMEOUT_S = 300
_OPTIONS = (
    *("-o", f"Dir::Etc::sourcelist={os.devnull}"),
    *("-o", "Dir::Etc::sourceparts=-"),
    *dpkg.NO_CACHE_FILES,
    # A site may have made every removal a purge.
    *("-o", "APT::Get::Purge=false"),
)
#: Where a package keeps the site's images and volumes, which its script may delete when it is purged.
_DATA = {"docker.io": "/var/lib/docker", "containerd": "/var/lib/containerd"}


def pin_files() -> list[str]:
    return sorted(glob.glob(pins.path("*")))


def boot_files() -> list[str]:
    return [boot_loader.KERNEL_FILE, boot_loader.OPTIONS_FILE]


def restore_repositories(changes: Changes) -> None:
    restore.restore(changes)


def restore_boot_loader(changes: Changes) -> None:
    boot_loader.release_default(changes)
    boot_loader.set_options([], changes)


def with_sites_data(names: Collection[str]) -> dict[str, str]:
    found = {name: folder for name, folder in _DATA.items() if name in names and list_dir(folder)}
    listing = run(["dpkg-query", "--show", "--showformat=${Package}\\n${Conffiles}\\n"], _TIMEOUT_S)
    name, root = "", os.environ.get("DPKG_ROOT", "")
    for line in listing.check("read dpkg's database").stdout.splitlines():
        conffile = re.fullmatch(r" (/.*) ([0-9a-f]{32})( .*)?", line)
        if line and not line.startswith(" "):
            name = line
        elif conffile and name in names and _is_edited(root + conffile[1], conffile[2]):
            found.setdefault(name, conffile[1])
    return found


def _is_edited(path: str, md5: str) -> bool:
    content = read_bytes(path)
    return content is not None and hashlib.md5(content).hexdigest() != md5


def relied_on() -> dict[str, str]:
    return {}


def simulate(names: Sequence[str]) -> list[Step]:
    # Even a simulation would write the planner's log.
    options = [*_OPTIONS, "-o", "Dir::Log::Planner=", "--simulate"]
    argv = ["apt-get", *options, *apt.INSTALL, *(f"{name}-" for name in names)]
    return apt.parse_simulation(run(argv, _TIMEOUT_S).check("plan the removal of the packages").stdout)


def remove(names: Sequence[str], purged: Collection[str], lock_timeout_s: float) -> Result:
    result = apt.install(_OPTIONS, [f"{name}-" for name in names], lock_timeout_s)
    # apt purges all of a transaction or nothing.
    left = sorted(set(purged).intersection(dpkg.known()))
    if result.ok and left:
        return apt.install([*_OPTIONS, "--purge"], [f"{name}-" for name in left], lock_timeout_s)
    return result
