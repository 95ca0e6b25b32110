"""Finds out whether the node is in quarantine, and returns it to service. The scheduler's word counts, not ours."""

from __future__ import annotations

import contextlib
import os
from typing import Any

from .._core.errors import GpufleetError
from .._core.files import Changes
from .._core.findings import Finding, finding
from .._drain import presence
from . import config as configs
from . import harm, schedulers, units
from . import verdict as verdicts
from .config import Config
from .installation import check_now


def look(config: Config) -> dict[str, Any]:
    standings = [scheduler.standing() for scheduler in schedulers.of_this_node(config)]
    return {
        "is_quarantined": any(item.is_quarantined for item in standings),
        "other_drains": [item.reason for item in standings if item.reason and not item.is_quarantined],
    }


def release(config: Config, changes: Changes) -> dict[str, Any]:
    """For a node that has just passed its checks."""
    has_watch = os.path.exists(units.program()) and not changes.check_mode
    if has_watch:
        # Its hooks would close the node again on the old verdict.
        check_now(configs.load())
        if faults := harm.harmful(verdicts.load().findings):
            found = (
                f"the node's own watch still finds {faults[0]['check']}: {faults[0]['subject']}: {faults[0]['found']}"
            )
            remedy = "If you have changed a waiver or the profile, run site.yml first, which tells the watch."
            changes.findings.append(_refusal(found, remedy))
            return {"is_released": False}
    own = schedulers.of_this_node(config)
    if awaited := presence.awaited([scheduler.kind for scheduler in own]):
        changes.findings.append(_refusal(awaited[0], ""))
        return {"is_released": False}
    for scheduler in own:
        if scheduler.standing().is_quarantined and (reason := scheduler.reopen(changes)):
            changes.findings.append(_refusal(reason, ""))
    if has_watch:
        # It notices the return within a minute anyway.
        with contextlib.suppress(GpufleetError):
            check_now(configs.load())
    # Someone may have drained it while it was being tested.
    other_drains = look(config)["other_drains"]
    if not (changes.findings or other_drains):
        presence.forget(changes)
    return {"is_released": not changes.findings, "other_drains": other_drains}


def _refusal(found: str, remedy: str) -> Finding:
    return finding("watch.release", "fail", "still in quarantine", "", found, remedy, "resume")
