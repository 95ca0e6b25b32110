"""unattended-upgrades, and the metapackages through which an update brings a new kernel."""

from __future__ import annotations

import re
from typing import Collection, Mapping, Sequence

from ..._core import removal
from ..._core.errors import GpufleetError
from ..._core.files import HEADER, Changes
from ..._core.findings import Finding
from ..model import Installed
from . import apt_conf, kernels
from .conventions import AUTO_UPDATES_FILE

_REBOOT, _BLACKLIST = "Unattended-Upgrade::Automatic-Reboot", "Unattended-Upgrade::Package-Blacklist"


def exempt(patterns: Sequence[str], changes: Changes) -> None:
    text = _render(patterns)
    changes.file(AUTO_UPDATES_FILE, text)
    changes.findings += apt_conf.check(AUTO_UPDATES_FILE, text, {_REBOOT: False}, {_BLACKLIST: _entries(patterns)})


def release(changes: Changes) -> None:
    for path in removal.ours(AUTO_UPDATES_FILE):
        removal.delete(path, changes)


def _entries(patterns: Sequence[str]) -> list[str]:
    return [f"^({pattern})$" for pattern in patterns]


def _render(patterns: Sequence[str]) -> str:
    for pattern in patterns:
        if re.search(r'["\s]', pattern):
            raise GpufleetError(f"The pattern {pattern!r} has a quote or a space, which apt.conf cannot hold.")
    entries = "".join(f'    "{entry}";\n' for entry in _entries(patterns))
    return f'// {HEADER}\n{_BLACKLIST} {{\n{entries}}};\n{_REBOOT} "false";\n'


def kernel_packages(releases: Sequence[str], installed: Mapping[str, Installed]) -> set[str]:
    """The kernels' own packages, and the metapackages that would bring a newer kernel.

    Metapackages are found by what they depend on and not by name: DGX OS has `nvidia` in its kernel's.
    """
    linux = {name: item.package for name, item in installed.items() if name.startswith("linux-")}
    every_release = {name.split("-", 2)[2] for name in linux if re.match(r"linux-(image|headers)-\d", name)}
    found = {name for name in linux if any(release in name for release in every_release)}
    metas: set[str] = set()
    while True:
        more = {
            name
            for name, package in linux.items()
            if name not in found
            and any(need.name in found or need.name in metas for group in package.dependencies() for need in group)
        }
        if more <= metas:
            break
        metas |= more
    # One kernel's headers cannot bring another, and the driver may install them later in the run.
    own = {name for release in releases for name in kernels.package_names(release) if "-headers-" not in name}
    # A role may add the extra modules later too. They bring no other kernel either, and are only kept held.
    return metas | {name for name in own.intersection(linux) if "-extra-" not in name or installed[name].held}


def undone_holds(names: Collection[str]) -> list[Finding]:
    """None: no setting of the site's outranks dpkg's hold."""
    return []
