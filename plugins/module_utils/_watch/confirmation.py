"""When a fault that may be passing counts as confirmed. No I/O."""

from __future__ import annotations

from typing import Iterator, Mapping, Sequence

from .._core.findings import Finding
from . import harm
from .harm import Course

CONFIRMED = 0
#: Under the interval of the passes, so that the next pass confirms it, and a check by hand just before does not.
_CONFIRM_S = 45
#: After a power cut, switches take minutes longer to start than nodes do.
COME_UP_S = 600


def keys(item: Finding) -> Iterator[str]:
    """One for each device, since a finding's subject and text change as other devices join it."""
    return (f"{item['check']} {device}" for device in item.get("devices") or [item["subject"]])


def deadlines(
    faults: Sequence[Finding], earlier: Mapping[str, float], now_s: float, has_just_booted: bool
) -> dict[str, float]:
    """For a pass that has seen these faults. A fault that it has not seen starts anew when it returns."""
    due_s = {}
    for item in faults:
        course = harm.course(item)
        wait_s = COME_UP_S if has_just_booted and course is Course.COMES_UP_LATE else _CONFIRM_S
        for key in keys(item):
            due = earlier.get(key, now_s + wait_s)
            due_s[key] = CONFIRMED if course is Course.LASTING or due <= now_s else due
    return due_s


def is_confirmed(item: Finding, due_s: Mapping[str, float]) -> bool:
    return harm.course(item) is Course.LASTING or any(due_s.get(key) == CONFIRMED for key in keys(item))


def cause(traced: Sequence[Finding], due_s: Mapping[str, float]) -> str:
    """The cause of the first confirmed fault, as the reason of a drain. Empty if none is confirmed."""
    confirmed = (item for item in harm.harmful(traced) if is_confirmed(item, due_s))
    lead = next((harm.root(item, traced) for item in confirmed), None)
    return f"{lead['check']}: {lead['subject']}: {lead['found']}" if lead else ""
