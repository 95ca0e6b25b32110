"""Whether an upgrade or a stress test has the node, so that the watch keeps still."""

from __future__ import annotations

import contextlib

from .._core.errors import GpufleetError
from .._guard import claim as run_claim
from .._journal import claim as upgrade_claim
from .._stress import store as stress


def is_paused() -> bool:
    """A stress test reads the GPUs itself, and makes nvidia-smi slow enough to pass for hung."""
    return is_being_upgraded() or stress.is_running()


def is_being_upgraded() -> bool:
    """The claim of an upgrade that was killed stays on the node, and must not silence the watch."""
    with contextlib.suppress(GpufleetError):
        return bool(upgrade_claim.holder()) and run_claim.is_in_use()
    return False
