"""apt preferences: one file for each set, giving each member one version and ruling out all others."""

from __future__ import annotations

import functools
import os
import re
import shutil
from typing import Mapping

from ..files import HEADER, list_dir, write_text
from . import dpkg

_VERSION_ROW = re.compile(r"^ (?:\*\*\*|   ) (\S+) (-?\d+)(?: \(phased \d+%\))?$")


@functools.lru_cache(maxsize=None)
def directory() -> str:
    return dpkg.apt_directory("Dir::Etc::PreferencesParts")


def path(name: str) -> str:
    # The first file in sort order wins, and nvidia-driver-pinning brings one of its own.
    return os.path.join(directory(), f"00-gpufleet-{name}.pref")


def render(members: Mapping[str, str]) -> str | None:
    if not members:
        return None
    # Above 1000, apt will downgrade.
    stanzas = [f"Package: {name}\nPin: version {members[name]}\nPin-Priority: 1001\n" for name in sorted(members)]
    stanzas.append(f"Package: {' '.join(sorted(members))}\nPin: version *\nPin-Priority: -1\n")
    return f"# {HEADER}\n\n" + "\n".join(stanzas)


def rehearse(name: str, members: Mapping[str, str], scratch: str) -> list[str]:
    """apt options under which the set's pins are `members`, while the node's own files stay as they are."""
    parts = os.path.join(scratch, f"preferences-{name}.d")
    shutil.rmtree(parts, ignore_errors=True)
    os.mkdir(parts)
    own = os.path.basename(path(name))
    for entry in list_dir(directory()):
        if entry != own:
            os.symlink(os.path.join(directory(), entry), os.path.join(parts, entry))
    write_text(os.path.join(parts, own), render(members) or "")
    return ["-o", f"Dir::Etc::PreferencesParts={parts}"]


def parse_priorities(policy: str) -> dict[tuple[str, str], int]:
    """The priority of each (package, version) in the output of `apt-cache policy`."""
    found, name = {}, ""
    for line in policy.splitlines():
        row = _VERSION_ROW.match(line)
        if row:
            found[name, row.group(1)] = int(row.group(2))
        elif line.endswith(":") and not line.startswith(" "):
            name = line[:-1]
    return found
