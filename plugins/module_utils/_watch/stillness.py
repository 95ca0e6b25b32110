"""When the watch keeps still: while the node starts or stops, and while an upgrade has it."""

from __future__ import annotations

import contextlib
import math
import time

from .._core import systemd
from .._core.errors import GpufleetError
from .._guard import claim as run_claim
from .._journal import claim as upgrade_claim

#: A unit that never finishes starting must not keep the watch still for good.
_LONGEST_BOOT_S = 900


def since_boot_s() -> float | None:
    """Since systemd finished starting the node. None until then, and while it stops the node."""
    if not systemd.is_running():
        return math.inf
    properties = "--property=SystemState,UserspaceTimestampMonotonic,FinishTimestampMonotonic"
    shown = dict(line.partition("=")[::2] for line in systemd.systemctl("show", properties, timeout_s=5).stdout.split())
    began_s, finished_s = (int(shown.get(f"{name}TimestampMonotonic", 0)) / 1e6 for name in ("Userspace", "Finish"))
    elapsed_s = time.monotonic() - (finished_s or began_s + _LONGEST_BOOT_S)
    return None if shown.get("SystemState") == "stopping" or elapsed_s < 0 else elapsed_s


def is_being_upgraded() -> bool:
    """The claim of an upgrade that was killed stays on the node, and must not silence the watch."""
    with contextlib.suppress(GpufleetError):
        return bool(upgrade_claim.holder()) and run_claim.is_in_use()
    return False
