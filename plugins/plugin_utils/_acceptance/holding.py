"""Whether a node may be held for the test, and whether it returns to service afterwards."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, TypedDict, cast

from ...module_utils._acceptance.record import Hold, Record, drain_reason
from ...module_utils._core.findings import PENDING, UNTESTED, Finding, finding, is_bad
from .._components import acceptance
from .._guard import owners
from .._run.run_state import RunState
from . import carried

#: What the verdict adds to a finding, and works out afresh in each run.
_OF_ONE_RUN = ("waiver", "follows_from")


class Settlement(TypedDict):
    record: Record
    #: For node_drain.
    state: str
    reason: str


def settlement(record: Record) -> Settlement:
    hold = record.get("hold")
    return Settlement(record=record, state="drained" if hold else "resumed", reason=drain_reason(hold) if hold else "")


def untested(found: str, remedy: str = "") -> Finding:
    return finding(UNTESTED, "warn", "not tested", "", found, remedy, "acceptance")


def refusals(run: RunState) -> list[Finding]:
    """Why the run must leave the node alone, whether or not it is idle: another run has it, or an upgrade."""
    if blockers := [item for item in run.plan["findings"] if is_bad(item) and item["check"] == "claim"]:
        return blockers
    return (
        [untested("An upgrade or a maintenance has not ended on it.")]
        if list(owners.unfinished(run.node.upgrade))
        else []
    )


def obstacles(survey: Mapping[str, Any], pods: Mapping[str, Any]) -> list[Finding]:
    """From what acceptance_hold has found on the node, and node_drain in Kubernetes."""
    if survey.get("obstacle"):
        return [untested(f"It is not free, since {survey['obstacle']}.", survey["remedy"])]
    if pods.get("blockers"):
        return [untested(f"It is not free in Kubernetes: {pods['blockers'][0]}.", "Run again when it is idle.")]
    return []


def begun(run: RunState, now: str) -> Settlement:
    hold = Hold(since=now, level=acceptance.test_of(run)["level"], failure=None)
    earlier = carried.earlier_record(run)
    # It keeps its date, since it has cleared no failure yet.
    return settlement(Record(written=earlier.get("written", ""), hold=hold, failures=earlier.get("failures", [])))


def ended(run: RunState, entries: Sequence[Mapping[str, Any]], now: str) -> Settlement:
    """`entries` are the node's findings as the verdict has them, with the waivers applied."""
    earlier, items = carried.earlier_record(run), cast("Sequence[Finding]", entries)
    faults = [item for item in items if is_bad(item) and item["check"] != PENDING]
    failures = _failures(run, entries)
    if faults:
        level = acceptance.test_of(run)["level"]
        # A shorter test cannot return it, so the hold goes on naming the level that can.
        if (before := earlier.get("hold")) and before["failure"] and carried.failures(run):
            level = before["level"]
        return settlement(
            Record(written=now, hold=Hold(since=now, level=level, failure=_line(faults)), failures=failures)
        )
    if not run.outcome("acceptance_findings").get("is_complete"):
        # It has shown nothing, so a node that was held before stays so.
        return settlement(earlier)
    return settlement(Record(written=now, hold=None, failures=failures))


def released(run: RunState, entries: Sequence[Mapping[str, Any]], now: str) -> Settlement | None:
    """Ends the hold without a test, unless a test has failed and that is not waived. None leaves the node as it is."""
    earlier, items = carried.earlier_record(run), cast("Sequence[Finding]", entries)
    faults = [item for item in items if item["status"] == "fail" and item["check"] != PENDING]
    hold, record = earlier.get("hold"), Record(written=now, hold=None, failures=_failures(run, entries))
    if run.has_stopped:
        # Its load may still be running.
        return None
    if not hold:
        # A node that has been installed afresh has lost its record, and may still have the drain.
        return None if faults else settlement(earlier)
    return settlement({**record, "hold": {**hold, "failure": _line(faults)}} if faults else record)


def _failures(run: RunState, entries: Sequence[Mapping[str, Any]]) -> list[Finding]:
    """With those that are waived, since a waiver expires. Of two that are the same, the longer test's is kept."""
    failures: dict[tuple[str, str], Finding] = {}
    for entry in entries:
        item = cast("Finding", {key: value for key, value in entry.items() if key not in _OF_ONE_RUN})
        if entry.get("waiver", entry)["status"] == "fail" and carried.needs_load(item) and item["check"] != "error":
            failures[item["check"], item["subject"]] = carried.with_duration(
                {**item, "status": "fail", "next_run": "acceptance"}, run
            )
    # As they are stored, and not as the verdict has reworded them.
    failures.update({(item["check"], item["subject"]): item for item in carried.failures(run)})
    return list(failures.values())


def _line(faults: Sequence[Finding]) -> str:
    """For the scheduler, which shows one short line."""
    first = min(faults, key=lambda item: ("follows_from" in item, item["status"] != "fail"))
    more = f", and {len(faults) - 1} more" if faults[1:] else ""
    if first["check"] in (UNTESTED, "error"):
        return f"{first['subject']}{more}"
    return f"{first['subject']} [{first['check']}]{more}"


def summary_line(run: RunState) -> str:
    settled = run.outcome("acceptance_settle")
    if "record" not in settled or not (acceptance.is_held(run) or carried.earlier_record(run).get("hold")):
        return "stays out of service" if acceptance.is_held(run) else ""
    if settled["record"].get("hold"):
        return "stays out of service"
    if others := [
        text for text in (settled["stays_closed"], run.outcome("acceptance_kubernetes").get("stays_closed")) if text
    ]:
        return f"no longer held, and stays closed: {'; '.join(others)}"
    if run.check_mode:
        return "would be returned to service"
    return "back in service" if run.outcome("acceptance_survey")["schedulers"] else "no longer held"
