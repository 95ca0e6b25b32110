"""What a plan does not cover."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from ...module_utils._core import credentials
from ...module_utils._core.findings import is_bad
from .._components import registry
from .._components.model import Stage
from .._report import verdict
from .._report.model import NodeReport
from .._rollout import node_plan
from .._run.run_state import RunState
from .model import Gap, GapKind

_CHANGING = (Stage.CONVERGE, Stage.UNINSTALL)
Reason = tuple[GapKind, Sequence[str]]


def of_node(node: NodeReport, run: RunState, is_refused: bool) -> Reason | None:
    failed = list(dict.fromkeys(item["check"] for item in node["findings"] if is_bad(item)))
    if node["standing"] == "unreachable":
        return "unreachable", ()
    if is_refused:
        return ("blocked", failed) if failed else None
    if node_plan.of(run).get("operation") == "left_out":
        return "left_out", node_plan.of(run)["lines"][:1]
    if refusals := run.outcome("upgrade_refusal").get("findings"):
        return "left_out", [refusals[0]["found"]]
    if "error" in failed or run.has_stopped or not run.plan.get("stack"):
        return "error", ()
    missing = [step for step in verdict.unanswered(run) if registry.STEPS[step].stage in _CHANGING]
    if not missing:
        return None
    return ("tags", list(dict.fromkeys(map(registry.role_of, missing)))) if verdict.has_tags(run) else ("error", ())


def gaps(reasons: Mapping[str, Reason | None]) -> list[Gap]:
    hosts: dict[tuple[GapKind, tuple[str, ...]], list[str]] = {}
    for host, reason in reasons.items():
        if reason:
            hosts.setdefault((reason[0], tuple(map(credentials.hide, reason[1]))), []).append(host)
    return [Gap(kind=kind, hosts=names, details=list(details)) for (kind, details), names in hosts.items()]
