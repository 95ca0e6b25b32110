"""What a node was before its last upgrade, and how far that upgrade has come."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import asdict, dataclass, field
from typing import Any, Collection, Sequence

from .._core import state
from .._core.logins import BLANK
from . import claim, maintenance
from .maintenance import Summary as Maintenance

_NAME = "upgrade/journal"

INSTALLING, DONE = "installing", "done"
GOING_BACK, ROLLED_BACK = "going_back", "rolled_back"
#: The rollback has failed too.
STUCK = "stuck"
#: The node is neither as it was nor as it should be.
OPEN = (INSTALLING, GOING_BACK, STUCK)


@dataclass
class Journal:
    #: The run that last went forward, and when that was started.
    id: str = ""
    began: str = ""
    phase: str = ""
    #: Why it was rolled back.
    reason: str = ""
    #: driver, kernel and ofed, as far as it was asked to move them.
    kinds: list[str] = field(default_factory=list)
    #: The version of every installed package, and each set's record and each owner's holds.
    installed: dict[str, str] = field(default_factory=dict)
    records: dict[str, dict[str, Any]] = field(default_factory=dict)
    holds: dict[str, list[str]] = field(default_factory=dict)
    #: Our files that go with a driver or a kernel. None for one that was absent.
    files: dict[str, str | None] = field(default_factory=dict)
    default_cuda: str | None = None
    #: The kernel that ran, if the upgrade changes it.
    kernel: str | None = None
    #: What verification found, and the versions that it saw. Release 0.1.0 kept only the failures, without figures.
    findings: list[dict[str, Any]] = field(default_factory=list)
    versions: dict[str, str | None] = field(default_factory=dict)
    #: The sets that have moved. None until the upgrade has ended, since until then it is any that differs.
    sets: list[str] | None = None
    #: The packages that a rollback returns to their earlier versions, or removes, beside those sets' members.
    moved: list[str] = field(default_factory=list)
    #: Dependencies that came with them.
    added: list[str] = field(default_factory=list)
    #: The runfile that the driver came from, if the upgrade replaces that driver.
    runfile: dict[str, Any] | None = None
    #: The versions that the node's watch expected. None in a journal of release 0.1.0.
    watched: dict[str, str] | None = None

    @classmethod
    def load(cls) -> Journal:
        return cls(**state.load(_NAME))

    def save(self) -> None:
        state.save(_NAME, asdict(self))


def restore_blanked_names(names: Sequence[str], known: Collection[str]) -> list[str]:
    """In a journal of release 0.1.0, the mirror's login is blanked wherever it is part of a package's name.

    Of the `known` packages that fit such a name, the one is taken whose missing part also fits most of the others.
    """
    fits = {}
    for name in (name for name in names if BLANK in name):
        pattern = re.compile("(.+)".join(map(re.escape, name.split(BLANK))))
        fits[name] = {match[1]: match[0] for match in map(pattern.fullmatch, sorted(known)) if match}
    votes = Counter(part for found in fits.values() for part in found)
    repaired = {name: found[max(found, key=votes.__getitem__)] for name, found in fits.items() if found}
    return [repaired.get(name, name) for name in names]


@dataclass
class Summary:
    """What every run should know of it."""

    id: str = ""
    phase: str = ""
    reason: str = ""
    kinds: list[str] = field(default_factory=list)
    claim: dict[str, str] = field(default_factory=dict)
    began: str = ""
    maintenance: Maintenance = field(default_factory=Maintenance)


def summary() -> Summary:
    last = Journal.load()
    return Summary(last.id, last.phase, last.reason, last.kinds, claim.holder(), last.began, maintenance.summary())
