"""Which packages the collection has brought to the node, and so may remove again.

A record says so. Release 0.1.0 kept none, and there the package manager's own log is the proof, as far back as it goes.
"""

from __future__ import annotations

from typing import Collection, Iterable, Sequence

from .._core import state
from .._platform import database, history
from .._platform.model import Logged, Step

#: `installed` has our packages. `configured` has those of them whose configuration files the node had before.
_RECORD = "ownership"


def gained(ours: Collection[str], transaction: Logged) -> frozenset[str]:
    """What takes the place of one of the site's packages is the site's: without it the node would have neither."""
    return transaction.added if transaction.removed <= set(ours) else frozenset()


def replay(recorded: Iterable[str], logged: Iterable[Logged]) -> set[str]:
    """A package that someone else has installed since, even after we had, is theirs."""
    ours = set(recorded)
    for transaction in logged:
        if transaction.is_ours:
            ours |= gained(ours, transaction)
        else:
            ours -= transaction.added
    return ours


def installed_by_us() -> set[str]:
    """With those that have been removed since, which may have left their configuration files."""
    return replay(state.load(_RECORD).get("installed", ()), history.here().transactions())


def configured_before() -> set[str]:
    return set(state.load(_RECORD).get("configured", ()))


def claim(steps: Sequence[Step]) -> None:
    """Before the transaction, so that an interrupted one counts too."""
    added = frozenset(step.name for step in steps if step.after and not step.before)
    if not added:
        return
    ours = installed_by_us()
    fresh = gained(ours, Logged(True, added, frozenset(step.name for step in steps if not step.after))) - ours
    configured = {name for name, item in database.here().known().items() if item.state == "config-files"}
    save(ours | fresh, configured & fresh)


def save(ours: Iterable[str], configured: Iterable[str] = ()) -> None:
    state.save(_RECORD, {"installed": sorted(ours), "configured": sorted(configured_before().union(configured))})
