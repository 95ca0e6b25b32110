"""What the watch adds to a verification from the controller. It changes nothing."""

from __future__ import annotations

import contextlib

from .._core.errors import GpufleetError
from .._health.model import HealthResult, Settings, WatchFacts
from .._journal import claim as upgrade_claim
from .._probes import boot, system
from . import config as configs
from . import hindsight, history
from . import verdict as verdicts
from .alarms import with_alarms

_OF_THE_WATCH = ("watch.history", "watch.follower", "watch.stuck", "watch.export")


def add_to(reading: HealthResult, settings: Settings) -> None:
    try:
        config = configs.load()
    except GpufleetError:
        # It is not installed. If its settings are damaged, the audit reports that as drift.
        return
    past, last = history.History(), verdicts.load()
    # The watch's own verdict says what is wrong with it.
    with contextlib.suppress(GpufleetError, OSError):
        past = history.load()
    past.note_boot(system.boot_id())
    reading.findings = with_alarms(reading.findings, last.out_of_the_log)
    reading.findings = hindsight.apply(reading, past, settings)
    held = last.quarantine or (None if last.checked else past.quarantine)
    reading.facts["watch"] = WatchFacts(
        action=config.action, checked=last.checked, quarantine=held, known_gpus=len(past.gpus)
    )
    # An upgrade's gate would take these for losses of its own.
    if upgrade_claim.holder():
        return
    reading.findings += [item for item in last.findings if item["check"] in _OF_THE_WATCH]
    reading.findings += [item for item in last.scheduler_findings if item["check"] != verdicts.QUARANTINED]
    reading.findings += [verdicts.quarantined(held)] if held else []
    if last.is_stale and (last.checked or (boot.since_finished_s() or 0) > config.lifetime_s):
        reading.findings += last.staleness()
