"""The settings that hold for all shares. The controller reads this too, so it imports little."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Sequence

from .._core import fields
from . import callers


@dataclass(frozen=True)
class Settings:
    #: In seconds, for each answer of a server.
    timeout: int = fields.between(1, 600, default=10)
    late_servers: Sequence[str] = ()
    ignored_work: Sequence[str] = ()
    caller: str = callers.INVENTORY
