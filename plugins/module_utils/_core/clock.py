"""The time, as reports and stored files have it."""

from __future__ import annotations

import time


def now() -> str:
    return at(time.time())


def at(epoch_s: float) -> str:
    """In UTC. Two of these compare as the times do."""
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(epoch_s))
