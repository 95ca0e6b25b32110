"""What acceptance.yml owes a node, where that differs from what the borrowed tests owe in their own playbooks."""

from __future__ import annotations

from collections.abc import Sequence

from ...module_utils._core.findings import UNTESTED, Finding, finding, is_raised
from .._components import acceptance
from .._components.model import Stage, Step
from .._core.inventory import GPU_NODES
from .._core.modes import Mode
from .._run.run_state import RunState

_ALL_REDUCE = "nccl_test_libnccl"


def _is_owed(step: Step, run: RunState) -> bool:
    """A node that is not held gets only the passive checks. Of the all-reduces, only that through libnccl is run."""
    if not acceptance.is_held(run):
        return step.stage is Stage.ACCEPTANCE or step.name == "verify_health"
    return step.stage is not Stage.ALL_REDUCE or step.name == _ALL_REDUCE


def is_due(step: Step, run: RunState) -> bool:
    if run.mode is Mode.ACCEPTANCE and not _is_owed(step, run):
        return False
    return (run.mode is Mode.ACCEPTANCE and step.name == _ALL_REDUCE) or step.is_due(run)


def is_passed_over(run: RunState) -> bool:
    """Whether the run was to test the node, and has not."""
    is_test = run.mode is Mode.ACCEPTANCE and not run.check_mode and not run.setting("acceptance_release")
    stress = run.outcome("acceptance_stress")
    return is_test and not (acceptance.is_held(run) and stress.get("state") != "skipped")


def weigh(findings: Sequence[Finding], run: RunState) -> list[Finding]:
    """A machine that is built without RDMA lacks nothing. A node that --limit has left without a partner does."""
    absent = finding("fabric.ports", "skip", "RDMA adapters", found="It has none.")
    found = [absent if item.get("kind") == "no_adapter" else item for item in findings]
    if not acceptance.is_held(run) and run.plan.get("stack") and not run.has_stopped:
        is_explained = any(item["check"] == UNTESTED for item in found)
        return found if is_explained else [*found, finding(UNTESTED, "warn", "not tested", "", "It was not loaded.")]
    reduces = run.outcome(_ALL_REDUCE).get("findings") or ()
    if acceptance.is_held(run) and run.outcome(_ALL_REDUCE) and not (reduces or run.has_stopped):
        # The survey says why a node has taken no part.
        is_explained = bool(run.outcome(f"{_ALL_REDUCE}_survey").get("findings"))
        return found if is_explained else [*found, finding(UNTESTED, "unknown", "not tested", "", "No all-reduce ran.")]
    is_alone = any(item["status"] == "skip" for item in reduces) and not any(
        is_raised(item) and item.get("kind") != "below_floor" for item in reduces
    )
    if is_alone and len(run.variables.get("groups", {}).get(GPU_NODES, ())) > 1:
        remedy = "Run it together with a like node that is idle."
        found.append(finding(UNTESTED, "warn", "not tested", "", "It had no partner for an all-reduce.", remedy))
    return found
