"""Which findings would hurt a job, and how sure one reading of each is. No other finding closes a node.

What site.yml repairs is not here, since drift tends to come to every node at once. Neither is a share or a subnet
manager that does not answer: closing its clients would not help, and they work again as soon as it does.
"""

from __future__ import annotations

from enum import Enum, auto
from typing import Sequence

from .._core.findings import Cause, Finding, is_bad
from .._health.cause_table import Match

#: The check of a pass that hung or crashed as a whole.
PASS = "watch.pass"


class Course(Enum):
    #: It stays until the GPU is reset or replaced, so one reading is enough.
    LASTING = auto()
    MAY_PASS = auto()
    #: The same, and after a boot it may take minutes to work for the first time.
    COMES_UP_LATE = auto()


_LASTING = ("gpu.xid", "nvswitch.sxid", "gpu.ecc", "gpu.remap", "gpu.reset", "gpu.inforom")
_MAY_PASS = ("gpu.count", "gpu.slowdown", "gpu.temperature", "pcie.width", "pcie.speed", "host.cpu", "host.memory")
_OF_THE_FABRICS = (
    *("nvlink.links", "nvlink.topology", "fabric.registration", "fabric.health", "cuda.init"),
    *("rdma.rails", "rdma.state", "rdma.rate", "rdma.errors"),
)
_FAILURES = (
    *((Match(check), Course.LASTING) for check in _LASTING),
    (Match("gpu.smi", ["gpu_lost"]), Course.LASTING),
    *((Match(check), Course.MAY_PASS) for check in _MAY_PASS),
    (Match("gpu.smi", ["no_devices"]), Course.MAY_PASS),
    *((Match(check), Course.COMES_UP_LATE) for check in _OF_THE_FABRICS),
    # One that someone has disabled is drift.
    (Match("service", ["died"], subject="nvidia-fabricmanager"), Course.COMES_UP_LATE),
)
#: Any other `unknown` may be a bug of ours, or a tool that has changed its output on every node.
_SILENCES = (Match("gpu.smi", ["timeout"]), Match("gpu.readings"), Match(PASS, ["timeout"]))


def course(item: Finding) -> Course | None:
    """None for a finding that is no reason to close the node."""
    if item["status"] == "unknown":
        names_a_gpu = item["check"] == "gpu.smi" and "devices" in item
        return Course.MAY_PASS if names_a_gpu or any(match.matches(item) for match in _SILENCES) else None
    return next((how for match, how in _FAILURES if is_bad(item) and match.matches(item)), None)


def harmful(traced: Sequence[Finding]) -> list[Finding]:
    """Those that would hurt a job, without those that only follow from drift."""
    return [item for item in traced if course(item) and course(root(item, traced))]


def root(item: Finding, traced: Sequence[Finding]) -> Finding:
    cause = item.get("follows_from")
    leads = (other for other in traced if is_bad(other) and "follows_from" not in other)
    return next((lead for lead in leads if cause == Cause(check=lead["check"], subject=lead["subject"])), item)
