"""The plan item: one thing that a real run would do, as data. A step returns its own in check mode. No I/O."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from typing import Iterable, Literal

#: The key of a step's result that holds them.
KEY = "plan_items"

#: The most disruptive first. docs/plan.md says what each one's subject is.
Kind = Literal[
    "reboot",
    "drain",
    "tasks",
    "remove",
    "replace",
    "stop",
    "restart",
    "reload",
    "unmount",
    "withdraw",
    "reconfigure",
    "delete",
    "version",
    "install",
    "start",
    "mount",
    "download",
    "file",
    "configure",
    "pending",
    "unknown",
]


@dataclass(frozen=True)
class Item:
    """Its texts go into the plan's files as they are, so none may hold a file's content or a secret."""

    kind: Kind
    #: A package, a unit, a path or the like. Like nodes give like subjects, so it does not name the node.
    subject: str = ""
    #: Versions.
    before: str = ""
    after: str = ""
    #: Why it is done, as a clause that follows "because".
    reason: str = ""
    #: Who or what is in its way now. Work that would be put off for that reason has the kind `pending`.
    waits_for: str = ""
    download_bytes: int = 0


RELOAD = Item("reload", "systemd")


def of_package(name: str, before: str | None, after: str | None, download_bytes: int = 0) -> Item:
    """None stands for "not installed"."""
    if not after:
        return Item("remove", name, before or "")
    return Item("replace" if before else "install", name, before or "", after, download_bytes=download_bytes)


def result(items: Iterable[Item]) -> dict[str, list[dict[str, object]]]:
    """The part of a step's result that carries them."""
    listed = [{name: value for name, value in asdict(item).items() if value} for item in dict.fromkeys(items)]
    return {KEY: listed} if listed else {}
