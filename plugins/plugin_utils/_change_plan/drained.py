"""One node's items in a rollout. Its dry run cannot drain it, so some work only looks as if it had to wait."""

from __future__ import annotations

from collections.abc import Iterator

from ...module_utils._core import plan_items
from ...module_utils._core.plan_items import Item
from .._rollout import node_plan
from .._run.run_state import RunState
from . import node_items

_UPGRADE_TAGS = ("driver_upgrade", "ofed_upgrade")


def items(run: RunState) -> list[Item]:
    plan = node_plan.of(run)
    if plan.get("operation") == "release":
        return [Item("configure", "its return to service after an interrupted run")]
    if plan.get("operation") not in node_plan.CHANGING:
        return []
    drain = _drain(run)
    # First, since they say what the rollout downloads.
    found = [drain, *node_items.returned_by("upgrade_plan", plan)]
    is_held_up = bool(drain.waits_for) or run.is_pending("reboot")
    for step, outcome in run.outcomes().items():
        found += node_items.returned_by(step, outcome)
        found += _once_drained(run, step, is_held_up)
    return node_items.completed(found, run)


def _drain(run: RunState) -> Item:
    local, kubernetes = (run.variables.get(name) or {} for name in ("_drain_node", "_drain_kubernetes"))
    blockers = [*local.get("blockers", ()), *kubernetes.get("blockers", ())]
    return Item("drain", " and ".join(map(str.title, local.get("schedulers", ()))), waits_for="; ".join(blockers))


def _once_drained(run: RunState, step: str, is_held_up: bool) -> Iterator[Item]:
    """What becomes of the step's pending work. `is_held_up` says that the node is not yet as a drain leaves it."""
    outcome, is_upgrade = run.outcome(step), node_plan.of(run)["operation"] == "upgrade"
    for finding in node_items.pending(outcome):
        is_done = is_upgrade if finding.get("next_run") in _UPGRADE_TAGS else is_held_up
        if not is_done:
            yield node_items.put_off(finding)
        elif step == "reboot":
            yield from (Item("reboot", reason=reason) for reason in outcome["reasons"])
        elif outcome.get("pending") and outcome.get("steps"):
            yield from (plan_items.of_package(**change) for change in outcome["steps"])
            if not is_upgrade:
                yield Item("download", "the packages that wait for the drain")
        else:
            yield Item("reconfigure", finding["expected"])
