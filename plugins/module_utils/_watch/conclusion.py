"""From a reading to a verdict, and to all that follows from one: the history, the quarantine and the exported files."""

from __future__ import annotations

import contextlib
import os
import time
from typing import cast

from .._core import state
from .._core.errors import GpufleetError
from .._core.findings import Finding, finding
from .._health import causes, waivers
from .._health.model import Facts, HealthResult, Settings
from .._probes import boot, system
from . import confirmation, exports, harm, hindsight, history, quarantine
from . import verdict as verdicts
from .config import Config
from .history import History
from .verdict import Verdict

HISTORY = "watch.history"


def conclude(verdict: Verdict, config: Config, is_new_reading: bool) -> None:
    """Call it with the verdict locked, and its `readings` and `facts` set. Only a new reading confirms a fault."""
    past, may_save = _open_history()
    past.note_boot(system.boot_id())
    if verdict.checked is None:
        verdict.quarantine = verdict.quarantine or past.quarantine
    reading = HealthResult(verdict.readings, cast(Facts, verdict.facts))
    today = time.strftime("%Y-%m-%d")
    verdict.findings = causes.trace(
        [
            waivers.applied(item, waivers.covering(item, config.waivers), today)
            for item in hindsight.apply(reading, past, Settings.from_params(config.expected))
            if item["check"] not in config.ignored_checks
        ]
    )
    faults, since_boot_s = harm.harmful(verdict.findings), boot.since_finished_s()
    if is_new_reading:
        has_just_booted = since_boot_s is None or (verdict.checked is None and since_boot_s < confirmation.COME_UP_S)
        verdict.due_s = confirmation.deadlines(faults, verdict.due_s, verdicts.uptime_s(), has_just_booted)
        verdict.renew(config.lifetime_s)
    verdict.cause = confirmation.cause(verdict.findings, verdict.due_s)
    past.note_faults(
        [item for item in faults if _is_worth_recording(item, verdict)], _is_whole(verdict, is_new_reading)
    )
    verdict.findings += _record(past, may_save)
    # Before the schedulers are asked, which takes long if they are down.
    exports.publish(verdict, config)
    if not verdict.is_paused:
        settle(verdict, config, may_close=since_boot_s is not None)


def settle(verdict: Verdict, config: Config, may_close: bool) -> None:
    """Asks the schedulers, and records the quarantine that they have. Call it with the verdict locked."""
    quarantine.settle(verdict, config, may_close)
    past, may_save = _open_history()
    past.quarantine = verdict.quarantine
    _record(past, may_save)
    exports.publish(verdict, config)


def _is_worth_recording(item: Finding, verdict: Verdict) -> bool:
    """A link that is still coming up is seen in every boot, and would pass for one that has outlived them."""
    return harm.course(item) is not harm.Course.COMES_UP_LATE or confirmation.is_confirmed(item, verdict.due_s)


def _is_whole(verdict: Verdict, is_new_reading: bool) -> bool:
    return is_new_reading and not verdict.is_paused and not any("unread" in item for item in verdict.findings)


def _damaged_copy() -> str:
    return f"{history.path()}.damaged"


def _open_history() -> tuple[History, bool]:
    """The history, and whether it may be written. A damaged one is kept under another name."""
    try:
        return history.load(), True
    except state.NewerFormatError:
        return History(), False
    except (GpufleetError, OSError):
        with contextlib.suppress(OSError):
            os.replace(history.path(), _damaged_copy())
        return History(), not os.path.lexists(history.path())


def _record(past: History, may_save: bool) -> list[Finding]:
    def warning(found: str, remedy: str) -> list[Finding]:
        return [finding(HISTORY, "warn", history.path(), "a record of the node's faults", found, remedy)]

    if not may_save:
        return warning("this release cannot read it, so nothing is recorded", "Use a newer release, or move it away.")
    try:
        history.save(past)
    except (GpufleetError, OSError) as error:
        return warning(f"it could not be written: {error}", "Make room on its disk.")
    if os.path.exists(_damaged_copy()):
        return warning(
            "it was damaged, and has been begun anew", f"Save what you need of {_damaged_copy()}, and remove it."
        )
    return []
