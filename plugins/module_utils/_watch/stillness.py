"""Whether an upgrade has the node, so that the watch keeps still."""

from __future__ import annotations

import contextlib

from .._core.errors import GpufleetError
from .._guard import claim as run_claim
from .._journal import claim as upgrade_claim


def is_being_upgraded() -> bool:
    """The claim of an upgrade that was killed stays on the node, and must not silence the watch."""
    with contextlib.suppress(GpufleetError):
        return bool(upgrade_claim.holder()) and run_claim.is_in_use()
    return False
