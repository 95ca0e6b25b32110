"""The transactions that the package manager has logged."""

from __future__ import annotations

from typing import Protocol

from .debian import apt_logs
from .detection import DEBIAN, pick_tolerant
from .model import Logged


class History(Protocol):
    def transactions(self) -> list[Logged]:
        """The oldest first, as far back as the logs go."""


_BACK_ENDS: dict[str, History] = {DEBIAN: apt_logs}


def here() -> History:
    return pick_tolerant(_BACK_ENDS)
