"""What a line of versionlock's list means. No I/O.

The plugin tries a line as NAME-VERSION-RELEASE.ARCH, then with fewer parts, down to a bare name. Each part may be a
glob. A package that any line names is hidden in every version that no line allows, so the lines for one name add up.
"""

from __future__ import annotations

import functools
import re
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Iterable

from .. import versions
from . import notation
from .keys import Rpm

_GLOB = re.compile(r"[*?\[]")


@dataclass(frozen=True)
class Pattern:
    name: str
    version: str = "*"
    release: str = "*"
    architecture: str = "*"

    def matches(self, package: Rpm) -> bool:
        epoch, version, release = versions.split(package.version)
        parts = (package.name, f"{epoch}:{version}" if ":" in self.version else version, release, package.architecture)
        return all(map(fnmatchcase, parts, (self.name, self.version, self.release, self.architecture)))


def entries(text: str) -> list[str]:
    return [line.strip() for line in text.splitlines() if line.strip() and not line.startswith("#")]


@functools.lru_cache(maxsize=None)
def readings(line: str) -> tuple[Pattern, ...]:
    """The ways to read a line, but for those whose version would start with a letter, as no package's does."""
    found = []
    if line.count("-") >= 2:
        name, version, rest = line.rsplit("-", 2)
        release, dot, architecture = rest.rpartition(".")
        if dot:
            found.append(Pattern(name, version, release, architecture))
        found.append(Pattern(name, version, rest))
    if "-" in line:
        found.append(Pattern(*line.rsplit("-", 1)))
    found = [item for item in found if ":" not in item.name and not item.version[:1].isalpha()]
    if ":" not in line:
        name, dot, architecture = line.rpartition(".")
        found += [Pattern(name, architecture=architecture), Pattern(line)] if dot else [Pattern(line)]
    return tuple(found)


class ByName:
    """A site may lock every package that it has, and a repository offers tens of thousands."""

    def __init__(self, lines: Iterable[str]) -> None:
        self._plain: dict[str, list[str]] = {}
        self._globs: list[str] = []
        for line in lines:
            found = {pattern.name for pattern in readings(line.lstrip("!"))}
            if any(_GLOB.search(name) for name in found):
                self._globs.append(line)
            else:
                for name in found:
                    self._plain.setdefault(name, []).append(line)

    def about(self, name: str) -> list[str]:
        """The lines that may name the package."""
        return [*self._plain.get(name, ()), *self._globs]


def matches(line: str, package: Rpm) -> bool:
    return any(pattern.matches(package) for pattern in readings(line))


def names(line: str, name: str) -> bool:
    """Whether the line is about this package, in whichever version."""
    return not line.startswith("!") and any(fnmatchcase(name, pattern.name) for pattern in readings(line))


def hides(lines: list[str], package: Rpm) -> bool:
    naming = [line for line in lines if names(line, package.name)]
    if naming and not any(matches(line, package) for line in naming):
        return True
    return any(matches(line[1:], package) for line in lines if line.startswith("!"))


def allows_another_version(line: str, package: Rpm) -> bool:
    """Another release of the same version does not count: `NAME-3:580.178.04-*` is how many sites lock a driver."""
    own = versions.upstream(package.version)
    about = (pattern for pattern in readings(line) if fnmatchcase(package.name, pattern.name))
    return not line.startswith("!") and any(pattern.version.rpartition(":")[2] != own for pattern in about)


def allows_newer_release(line: str, package: Rpm) -> bool:
    """For kernels, whose version stays for the life of a system. A whole release has the system's tag, as .el9."""
    about = [pattern for pattern in readings(line) if fnmatchcase(package.name, pattern.name)]
    named = (f"{pattern.version.rpartition(':')[2]}-{pattern.release}" for pattern in about if ".el" in pattern.release)
    exact = next((version for version in named if not _GLOB.search(version)), None)
    is_newer = exact is None or notation.sort_key(exact) > notation.sort_key(package.version.rpartition(":")[2])
    return bool(about) and not line.startswith("!") and is_newer
