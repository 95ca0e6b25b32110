"""How far the node's boot has come."""

from __future__ import annotations

import math
import time

from .._core import systemd

#: A unit that never finishes starting must not count as a boot for good.
_LONGEST_BOOT_S = 900


def since_finished_s() -> float | None:
    """Since systemd finished starting the node. None until then, and while it stops the node."""
    if not systemd.is_running():
        return math.inf
    properties = "--property=SystemState,UserspaceTimestampMonotonic,FinishTimestampMonotonic"
    shown = dict(line.partition("=")[::2] for line in systemd.systemctl("show", properties, timeout_s=5).stdout.split())
    began_s, finished_s = (int(shown.get(f"{name}TimestampMonotonic", 0)) / 1e6 for name in ("Userspace", "Finish"))
    elapsed_s = time.monotonic() - (finished_s or began_s + _LONGEST_BOOT_S)
    return None if shown.get("SystemState") == "stopping" or elapsed_s < 0 else elapsed_s
