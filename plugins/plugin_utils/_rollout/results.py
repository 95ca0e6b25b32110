"""The state in which an upgrade or a rollback leaves each node, for the verdict and the report.

A node is verified up to three times in one run, and a failed step may have been rolled back since. So the verdict is
given only those results that still describe the node.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from datetime import date

from ...module_utils._core.findings import UNREACHABLE, UNTESTED, Finding, finding
from .._acceptance import loads
from .._components import registry
from .._components.model import Gate, Stage
from .._core.modes import Mode
from .._guard import owners
from .._report import drift, verdict
from .._report.model import NodeReport, Report, Upgrade
from .._report.summary import Fleet
from .._run.run_state import PLAN, RunState, variable_of
from . import gate, maintenance, node_plan, progress
from .progress import Progress, Result

_PLAN_STEPS = ("preflight", "upgrade_kernel_choice", "upgrade_plan")
_VERIFY_STEPS = ("verify_health", "verify_cuda")
_CONVERGE_STEPS = [name for name, step in registry.STEPS.items() if step.stage is Stage.CONVERGE]
_UPGRADE_STEPS = (
    *(*_PLAN_STEPS, "upgrade_kernel_packages", "upgrade_kernel"),
    *(*_CONVERGE_STEPS, *_VERIFY_STEPS, *loads.STEPS),
)
_ROLLBACK_STEPS = (*_VERIFY_STEPS, *(name for name, step in registry.STEPS.items() if Gate.BACK in step.gates))


def blockers(runs: Mapping[str, RunState], today: date) -> Fleet:
    """What planning has found, without the nodes' health: a sick node does not block the others."""
    return verdict.decide(
        {host: _with_steps(run, Mode.UPGRADE, _PLAN_STEPS) for host, run in runs.items()}, runs, today
    )


def current(run: RunState, state: Progress) -> RunState:
    """The run, with only the results that still describe the node."""
    added, rollback_gate = _rollout_findings(run, state), run.variables.get("_upgrade_rollback_gate")
    if "node" in run.plan and not node_plan.of(run).get("maintenance"):
        # A rollback or an upgrade does not finish a maintenance.
        added += [item for item in owners.unfinished(run.node.upgrade) if item["subject"] == maintenance.KIND]
    if state.result is Result.INTERRUPTED:
        return _with_steps(run, Mode.UPGRADE, (), added)
    if rollback_gate:
        return _with_steps(run, Mode.UPGRADE_BACK, _ROLLBACK_STEPS, [*added, *rollback_gate.get("findings", ())])
    if _has_passed_gate(run):
        return _with_steps(run, Mode.UPGRADE_FORWARD, _UPGRADE_STEPS, added)
    if state.result in (Result.STUCK, Result.LEFT_DRAINED):
        return _with_steps(run, Mode.UPGRADE, (), added)
    added += node_plan.of(run).get("faults", ())
    if run.check_mode:
        added += drift.findings(_with_steps(run, Mode.UPGRADE, _CONVERGE_STEPS), "warn")
        return _with_steps(run, Mode.UPGRADE, (*_PLAN_STEPS, "upgrade_refusal", *_CONVERGE_STEPS), added)
    return _with_steps(run, Mode.UPGRADE, _PLAN_STEPS, added)


def fleet(
    runs: Mapping[str, RunState], states: Mapping[str, Progress], today: date, stored: Report | None = None
) -> Fleet:
    """The verdict, with each node's entry `upgrade`. It keeps those failures in `stored` that were not retested."""
    now = {host: current(run, states[host]) for host, run in runs.items()}
    found = verdict.decide(now, runs, today, stored=stored)
    nodes: list[NodeReport] = []
    for node in found.nodes:
        run, state = runs[node["name"]], states[node["name"]]
        nodes.append({**node, "upgrade": _report_entry(run, state)} if "operation" in node_plan.of(run) else node)
    return replace(found, nodes=nodes)


def untouched(runs: Mapping[str, RunState], states: Mapping[str, Progress]) -> set[str]:
    return {
        host
        for host, run in runs.items()
        if not run.variables.get("_upgrade_claimed") and states[host].result is not Result.IN_PROGRESS
    }


def _has_passed_gate(run: RunState) -> bool:
    result = run.variables.get("_upgrade_gate") or {}
    return bool(result) and not result.get("failed") and "upgrade" not in progress.failed_stages(run)


def _with_steps(run: RunState, mode: Mode, steps: Collection[str], added: Sequence[Finding] = ()) -> RunState:
    variables = {PLAN: run.plan, **{variable_of(step): run.outcome(step) for step in steps}}
    return RunState(variables, run.check_mode, mode, added)


def _rollout_findings(run: RunState, state: Progress) -> list[Finding]:
    """A finding for an upgrade or a rollback that has failed or has not finished."""
    if state.result is Result.IN_PROGRESS:
        found = "An upgrade, a rollback or maintenance has begun on it, and has not finished."
        remedy = "Unless that run is still going, run it again. The node may be drained until then."
        return [finding(UNTESTED, "unknown", "not tested", "", found, remedy)]
    # The verdict itself says why a node has no plan.
    if not state.has_failed or "operation" not in node_plan.of(run):
        return []
    found = "\n".join(state.details)
    if state.is_lost:
        return [finding(UNREACHABLE, "unknown", "unreachable", "", found)]
    check = maintenance.KIND if node_plan.of(run)["maintenance"] else "upgrade"
    gate_findings = (run.variables.get("_upgrade_gate") or {}).get("regressions", ())
    # Nothing has undone these, unless the packages were rolled back.
    lasting = (
        gate_findings if state.result is Result.LEFT_DRAINED and not run.variables.get("_upgrade_rolled_back") else ()
    )
    return [finding(check, "fail", state.result.value, "", found), *lasting]


def _report_entry(run: RunState, state: Progress) -> Upgrade:
    plan = node_plan.of(run)
    verified = gate.versions(run) if state.result in (*progress.PASSED, Result.ROLLED_BACK) else {}
    return {
        "result": "planned" if run.check_mode and state.result is Result.NOT_STARTED else state.result.value,
        "from": dict(plan["versions_from"]),
        "to": {**plan["versions_to"], **{name: version for name, version in verified.items() if version}},
        "regressions": list((run.variables.get("_upgrade_gate") or {}).get("regressions", ())),
    }
