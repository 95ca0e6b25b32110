"""apt preferences: one file for each set, giving each member one version and ruling out all others."""

from __future__ import annotations

import functools
import os
import re
import shutil
import tempfile
from fnmatch import fnmatchcase
from typing import Mapping

from ..._core.files import HEADER, Changes, list_dir, peek, write_text
from ..._core.findings import Finding
from ..._core.runner import run
from ..._overrides.model import overridden
from . import dpkg

_VERSION_ROW = re.compile(r"^ (?:\*\*\*|   ) (\S+) (-?\d+)(?: \(phased \d+%\))?$")
_TIMEOUT_S = 300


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


def pin(name: str, members: Mapping[str, str], changes: Changes) -> None:
    changes.file(path(name), render(members))


def trial_options(name: str, members: Mapping[str, str], scratch: str) -> list[str]:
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


def overrides(name: str, members: Mapping[str, str]) -> list[Finding]:
    """apt is asked only if a file that it reads before ours has an entry for a member."""
    main = os.path.join(os.path.dirname(os.path.normpath(directory())), "preferences")
    own = os.path.basename(path(name))
    earlier = [entry for entry in list_dir(directory()) if entry < own and not entry.startswith("00-gpufleet-")]
    rivals: dict[str, str] = {}
    for file in (main, *(os.path.join(directory(), entry) for entry in earlier)):
        for pattern in " ".join(re.findall(r"(?mi)^Package:(.*)$", peek(file))).split():
            rivals = {**{member: file for member in members if _names(pattern, member)}, **rivals}
    if not rivals:
        return []
    with tempfile.TemporaryDirectory() as scratch:
        options = [*trial_options(name, members, scratch), *dpkg.NO_CACHE_FILES]
        policy = run(["apt-cache", *options, "policy", *sorted(rivals)], _TIMEOUT_S).check("read apt's priorities")
    candidates = re.findall(r"(?m)^(\S+):\n  Installed: .*\n  Candidate: ([0-9]\S*)$", policy.stdout)
    moved = {rivals[member]: (member, at) for member, at in candidates if members.get(member, at) != at}
    return [
        overridden(file, f"the pin of {member}", f"at {members[member]}", at) for file, (member, at) in moved.items()
    ]


def _names(pattern: str, package: str) -> bool:
    """An entry for all packages yields to any that names one. A regular expression or a source is left to apt."""
    return pattern != "*" and (pattern.startswith(("/", "src:")) or fnmatchcase(package, pattern.partition(":")[0]))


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
