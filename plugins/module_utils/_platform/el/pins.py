"""With dnf, one line both pins and holds. The holds write the lines, and this keeps them at the set's versions."""

from __future__ import annotations

from typing import Mapping

from ..._core.files import Changes
from ..._core.findings import Finding
from ..._overrides.model import overridden
from . import lock_lines, versionlock
from .keys import Rpm, name_of


def pin(name: str, members: Mapping[str, str], changes: Changes) -> None:
    ours = versionlock.read().ours
    wanted = {key: [Rpm(name_of(key), at, "").lock_line] for key, at in members.items() if key in ours}
    moved = {key: lines for key, lines in wanted.items() if lines != ours[key]}
    if moved:
        before, after = ("\n".join(side[key][0] for key in sorted(moved)) for side in (ours, moved))
        changes.note(f"version locks of {name}", before, after)
        if not changes.check_mode:
            versionlock.change(moved, ())


def overrides(name: str, members: Mapping[str, str]) -> list[Finding]:
    locks = versionlock.read()
    if members and locks.disabled_by:
        return [versionlock.not_loaded(locks.disabled_by)]
    packages = [Rpm(name_of(key), at, "") for key, at in sorted(members.items())]
    found = []
    for line in locks.theirs:
        for package in [item for item in packages if lock_lines.allows_another_version(line, item)][:1]:
            why = f"it lets {package.name} leave {package.version}"
            found.append(overridden(locks.path, f"the line {line}", "absent", why))
    return found
