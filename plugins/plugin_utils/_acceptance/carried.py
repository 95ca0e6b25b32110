"""What an earlier acceptance test means for this run: its failures stand until they are tested again."""

from __future__ import annotations

from typing import cast

from ...module_utils._acceptance.record import Record
from ...module_utils._core.findings import UNTESTED, WHOLE_NODE, Finding, finding, measured, pending
from .._components import acceptance, registry
from .._components.model import Stage
from .._core.modes import Mode
from .._run.run_state import RunState
from . import loads
from .findings import AGAINST_OTHER_NODES

HOLD = "acceptance.hold"
_OF_THE_GPUS = (*loads.STEPS, "acceptance_stop", "acceptance_cancel")


def earlier_record(run: RunState) -> Record:
    """As the node had it when the run began."""
    return cast("Record", run.plan.get("node", {}).get("acceptance") or {})


def needs_load(item: Finding) -> bool:
    """Whether it is a failure that verification would not find again."""
    step = registry.STEPS.get(item.get("step", ""))
    return step is not None and (step.name in _OF_THE_GPUS or step.stage in (Stage.ALL_REDUCE, Stage.FABRIC))


def is_of_the_gpus(item: Finding) -> bool:
    return item.get("step") in _OF_THE_GPUS


def with_duration(item: Finding, run: RunState) -> Finding:
    """As it is stored. A shorter test may be too short to show the fault."""
    if not is_of_the_gpus(item) or _duration_s(item):
        return item
    test = acceptance.test_of(run)
    noted = {
        **item,
        "found": f"{item['found']}\nFrom a test at the level {test['level']}, with {test['duration_s']} s of load.",
    }
    return measured(cast("Finding", noted), {WHOLE_NODE: {"duration_s": test["duration_s"], "gpus": _gpu_count(run)}})


def _gpu_count(run: RunState) -> int:
    return len(run.outcome("acceptance_stress").get("gpus") or ())


def _misses_a_gpu(item: Finding, run: RunState) -> bool:
    """Whether the GPU that failed may be one that this run has not loaded, since it is ignored or has left the bus."""
    is_ignored = not set(item.get("devices", ())).isdisjoint(run.setting("gpufleet_ignored_gpus") or ())
    return is_ignored or _gpu_count(run) < item.get("figures", {}).get(WHOLE_NODE, {}).get("gpus", 0)


def _duration_s(item: Finding) -> float:
    return item.get("figures", {}).get(WHOLE_NODE, {}).get("duration_s", 0)


def is_repeated(item: Finding, run: RunState) -> bool:
    """Whether this run has made, to its end, a test that would have shown the failure again."""
    if _misses_a_gpu(item, run):
        return False
    if not is_of_the_gpus(item):
        found = run.outcome(item["step"]).get("findings") or ()
        if same := [new for new in found if (new["check"], new["subject"]) == (item["check"], item["subject"])]:
            # Any other warning says that a part of the test was left out.
            return any(new["status"] in ("pass", "fail") or new.get("kind") == "below_floor" for new in same)
        has_gaps = any(new["check"] == UNTESTED or new["status"] == "unknown" for new in found)
        return not has_gaps and any(new["status"] in ("pass", "fail") for new in found)
    outcome = run.outcome("acceptance_findings")
    if not outcome.get("is_complete") or acceptance.test_of(run)["duration_s"] < _duration_s(item):
        return False
    return item.get("kind") != AGAINST_OTHER_NODES or bool(outcome["has_other_nodes"])


def is_on_record(item: Finding, checked: str, run: RunState) -> bool:
    """Whether the node itself says what has become of a failure that the report has from the time `checked`.

    The report's copy counts only for a test that leaves no record, or for a node that has been installed afresh.
    """
    record = earlier_record(run)
    is_listed = any(
        (own["check"], own["subject"]) == (item["check"], item["subject"]) for own in record.get("failures", ())
    )
    return needs_load(item) and (is_listed or record.get("written", "") >= checked)


def failures(run: RunState) -> list[Finding]:
    """Of the node's record. Only acceptance.yml writes that, so no other run clears them."""
    stored = earlier_record(run).get("failures", ())
    return [item for item in stored if not (run.mode is Mode.ACCEPTANCE and is_repeated(item, run))]


def findings(run: RunState) -> list[Finding]:
    """For any run that gives a standing."""
    settled, standing = run.outcome("acceptance_settle"), failures(run)
    record: Record = settled.get("record", earlier_record(run))
    hold = record.get("hold")
    # A run that is about to decide on its own hold does not count it as a fault.
    is_deciding = acceptance.is_held(run) or run.outcome("acceptance_survey").get("is_releasing")
    if not hold or (is_deciding and not settled):
        return standing
    if hold["failure"] is None:
        remedy = "Unless it is still running, run it again to finish it, or with -e acceptance_release=true to end it."
        why = f"the {hold['level']} test that began at {hold['since']} has not ended"
        return [*standing, pending("acceptance", "return the node to service", why, remedy, "acceptance")]
    found = f"It has failed the {hold['level']} acceptance test"
    found += "." if record["failures"] else f": {hold['failure']}"
    remedy = f"It returns once it passes. Repair it, and run the test again with acceptance_level: {hold['level']}."
    if not all(map(is_of_the_gpus, record["failures"])):
        remedy += " Add a like node that is idle to --limit, as its partner."
    return [*standing, finding(HOLD, "fail", "held out of service", "", found, remedy, "acceptance")]
