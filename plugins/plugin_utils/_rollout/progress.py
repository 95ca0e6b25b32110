"""How far each node of a rollout has come, and whether the rollout must stop."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum

from ...module_utils._journal import journal
from .._core.host_list import host_list
from .._run.run_state import RunState
from . import node_plan


class Result(StrEnum):
    """The summary prints these values, and report.json stores them."""

    NOT_STARTED = "not started"
    #: From the start of the node's batch. A run that is killed leaves this in the report.
    IN_PROGRESS = "in progress"
    LEFT_OUT = "left out"
    UPGRADED = "upgraded"
    AT_TARGET = "at the target"
    MAINTAINED = "maintained"
    #: By a run of the same maintenance that did not finish.
    MAINTAINED_EARLIER = "maintained earlier"
    #: The maintenance failed, and nothing can undo the site's tasks.
    LEFT_DRAINED = "left drained"
    #: By rollback.yml.
    ROLLED_BACK = "rolled back"
    NOTHING_TO_UNDO = "nothing to undo"
    #: The upgrade failed before it had changed the node.
    UNCHANGED = "unchanged"
    #: The upgrade failed, and its automatic rollback succeeded.
    WENT_BACK = "went back"
    #: The rollback failed.
    STUCK = "stuck"
    NOT_RESUMED = "not resumed"
    INTERRUPTED = "interrupted"
    UNREACHABLE = "unreachable"


#: The node was changed, and has passed its gate.
PASSED = (Result.UPGRADED, Result.MAINTAINED)
_SUCCESSES = (*PASSED, Result.ROLLED_BACK, Result.AT_TARGET, Result.NOTHING_TO_UNDO, Result.MAINTAINED_EARLIER)
_MAY_BE_DOWN = (Result.UNREACHABLE, Result.INTERRUPTED, Result.STUCK, Result.LEFT_DRAINED)
#: These count against upgrade_max_failures.
_FAILURES = (*_MAY_BE_DOWN, Result.UNCHANGED, Result.WENT_BACK, Result.NOT_RESUMED)


@dataclass(frozen=True)
class Progress:
    result: Result
    details: tuple[str, ...] = ()
    #: The node stopped answering after the plan was made.
    is_lost: bool = False

    @property
    def has_failed(self) -> bool:
        return self.result in _FAILURES

    @property
    def has_succeeded(self) -> bool:
        return self.result in _SUCCESSES


def of(run: RunState, is_in_play: bool, is_rollback: bool) -> Progress:
    """Reads the variables that the role upgrade has set for the node."""
    plan, variables = node_plan.of(run), run.variables
    released, failures = variables.get("_upgrade_released") or {}, variables.get("_upgrade_failures") or []
    errors = tuple(failure["text"] for failure in failures)
    passed, no_work = Result.UPGRADED, Result.NOTHING_TO_UNDO if is_rollback else Result.AT_TARGET
    if plan.get("maintenance"):
        passed, no_work = Result.MAINTAINED, Result.MAINTAINED_EARLIER
    if "operation" not in plan:
        return Progress(Result.UNREACHABLE, ("It did not answer, and was not changed.",))
    if variables.get("_upgrade_claimed") and (not is_in_play or released.get("unreachable") or released.get("failed")):
        advice = "It stopped answering, and may still be drained. Bring it back up, and run the same command again."
        return Progress(Result.INTERRUPTED, (*errors, advice), is_lost=not released.get("failed"))
    if plan["operation"] == "left_out":
        return Progress(Result.LEFT_OUT, tuple(plan["lines"]))
    if plan["operation"] == "none":
        return Progress(no_work)
    if not released and not failures:
        if is_in_play:
            return Progress(Result.NOT_STARTED)
        return Progress(Result.UNREACHABLE, ("It stopped answering before its batch began.",), is_lost=True)
    if variables.get("_upgrade_is_held"):
        return Progress(Result.LEFT_DRAINED, (*(errors or [released["reason"]]), *_after_failed_maintenance(run)))
    if released.get("phase") in journal.OPEN:
        advice = "It stays drained. Remove the cause, and run the upgrade or rollback.yml again."
        return Progress(Result.STUCK, (*errors, advice))
    if "resume" in failed_stages(run):
        return Progress(Result.NOT_RESUMED, (*errors, "Remove the cause, and run the same command again."))
    if variables.get("_upgrade_rolled_back"):
        if is_rollback:
            return Progress(Result.ROLLED_BACK, _why_out_of_service(run))
        done = "It was rolled back to its old packages, and verified."
        return Progress(Result.WENT_BACK, (*(errors or [released["reason"]]), done, *_why_out_of_service(run)))
    if failures:
        return Progress(Result.UNCHANGED, (*errors, *_why_out_of_service(run), *_skipped_hook(run)))
    return Progress(passed if plan["operation"] == "upgrade" else no_work, _why_out_of_service(run))


def failed_stages(run: RunState) -> set[str]:
    """Of claim, upgrade, rollback, hold and resume."""
    return {failure["stage"] for failure in run.variables.get("_upgrade_failures") or ()}


def _after_failed_maintenance(run: RunState) -> tuple[str, ...]:
    advice = "It stays drained. Remove the cause, and run the same command again."
    if run.variables.get("_upgrade_rolled_back"):
        return ("Its pinned packages were rolled back. The site's tasks were not undone.", advice)
    return (advice,)


def _skipped_hook(run: RunState) -> tuple[str, ...]:
    is_set = run.setting("upgrade_before_resume_tasks")
    return ("upgrade_before_resume_tasks has not run, since the node may have jobs.",) if is_set else ()


def _why_out_of_service(run: RunState) -> tuple[str, ...]:
    variables = run.variables
    if (variables.get("_upgrade_rollback_gate") or {}).get("findings"):
        return ("It is still worse than before the upgrade, and so stays drained.",)
    if variables.get("_upgrade_rolled_back") and not variables.get("_upgrade_resumed"):
        return ("It stays drained.",)
    return tuple(f"It stays out of service: {text}" for text in variables.get("_upgrade_stays_closed") or ())


def reason_to_stop(nodes: Mapping[str, Progress], must_pass: Collection[str], max_failures: int) -> str | None:
    """A failure of a node in `must_pass` stops the rollout, however many failures are allowed."""
    failed = [host for host, item in nodes.items() if item.has_failed]
    if first := [host for host in failed if host in must_pass]:
        return f"{host_list(first)} had to pass before any other node, and has failed"
    if len(failed) > max_failures:
        return f"{host_list(failed)} failed or did not answer, and upgrade_max_failures allows {max_failures}"
    return None


def reason_to_skip(batch: Sequence[str], nodes: Mapping[str, Progress], managers: Collection[str]) -> str | None:
    """A subnet manager is not touched while another one may be down."""
    down = [host for host in managers if host not in batch and host in nodes and nodes[host].result in _MAY_BE_DOWN]
    return f"subnet manager {down[0]} is not known to be up" if down and set(batch) & set(managers) else None


def tally(nodes: Mapping[str, Progress]) -> str:
    counts = Counter(item.result for item in nodes.values())
    parts = (f"{number} {result}" for result, number in counts.items())
    return f"{len(nodes)} {'node' if len(nodes) == 1 else 'nodes'}: {', '.join(parts)}"
