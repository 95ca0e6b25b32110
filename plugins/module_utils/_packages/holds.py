"""Holds that remember who placed them, so that ours can be lifted and other people's never are."""

from __future__ import annotations

from typing import Iterable

from .._core import state
from .._core.files import Changes
from .._platform import database
from .._platform.model import Installed

#: The owners beside the package sets, whose names cannot have a dot.
KERNEL_POLICY, SITE = "policy.kernel", "policy.site"


def owned(owner: str) -> set[str]:
    return set(state.load(f"holds/{owner}").get("packages", ()))


def by_owner() -> dict[str, set[str]]:
    return {owner: owned(owner) for owner in (document.partition("/")[2] for document in state.names("holds"))}


def all_owned() -> set[str]:
    return {name for names in by_owner().values() for name in names}


def foreign(owner: str, installed: dict[str, Installed]) -> set[str]:
    """What is held, but not by `owner`."""
    return {name for name, item in installed.items() if item.held} - owned(owner)


def converge(owner: str, names: Iterable[str], changes: Changes, lock_timeout_s: float) -> None:
    """Makes `owner` hold exactly the installed packages among `names`, apart from those that someone else holds."""
    known = database.here().known()
    before = owned(owner)
    held = {name for name, item in known.items() if item.held}
    present = {name for name, item in known.items() if item.present}
    # A real run would have installed a member that is missing, so in a dry run its hold is no difference.
    after = set(names).intersection(present | held if changes.check_mode else present) - (held - before)
    hold, release = sorted(after - held), sorted((before - after) & held)
    if hold or release:
        changes.note(f"holds of {owner}", _listing(before & held), _listing(after))
    if changes.check_mode or not (hold or release or before != after):
        return
    # Claimed first: after an interruption, a hold of ours must not look like someone else's.
    state.save(f"holds/{owner}", {"packages": sorted(before | after)})
    database.here().set_holds(hold, sorted(before - after), lock_timeout_s)
    state.save(f"holds/{owner}", {"packages": sorted(after)})


def _listing(names: Iterable[str]) -> str:
    return "".join(f"{name}\n" for name in sorted(names))
