"""Runs the work of several modules in one round trip, for as long as none has anything to change."""

from __future__ import annotations

from typing import Any, Callable, Mapping, Optional

from .errors import GpufleetError
from .files import Changes
from .findings import PENDING, is_bad

Arguments = Mapping[str, Any]
Step = Callable[[Arguments, Changes], Optional[Mapping[str, Any]]]


def _is_settled(changes: Changes) -> bool:
    has_findings = any(is_bad(item) or item["check"] == PENDING for item in changes.findings)
    return not (changes.changed or changes.reboot_reasons or has_findings)


def _run(step: Step, arguments: Arguments, total: Changes) -> dict[str, Any] | None:
    """The step's result, or None if it is left to its own task."""
    changes = Changes(check_mode=True)
    extra = step(arguments, changes)
    if _is_settled(changes) and not total.check_mode:
        # A real run also does upkeep that counts as no change, such as to refresh a stale linker cache.
        changes = Changes(check_mode=False)
        try:
            extra = step(arguments, changes)
        finally:
            # There are none, unless the node has changed since the dry run.
            total.diffs += changes.diffs
    return {**changes.result(), **(extra or {})} if _is_settled(changes) else None


def run_steps(steps: Mapping[str, Step], requests: Mapping[str, Arguments], total: Changes) -> dict[str, Any]:
    done = {}
    for name, arguments in requests.items():
        try:
            result = _run(steps[name], arguments, total)
        except (GpufleetError, OSError):
            # The step's own task meets the same error, and reports it.
            break
        if result is None:
            break
        done[name] = {"arguments": arguments, "result": result}
    return {"steps": done}
