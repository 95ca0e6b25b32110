# Copyright: The gpufleet.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Plans one node's upgrade or rollback, and compares its health before and after."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict
from datetime import date
from typing import Any

from ..module_utils._core.findings import Finding, finding, is_bad
from ..plugin_utils._actions.action import NodeAction
from ..plugin_utils._change_plan import upgrades
from ..plugin_utils._core.modes import Mode
from ..plugin_utils._report.display import show
from ..plugin_utils._rollout import gate, maintenance, movement, node_plan, site_tasks
from ..plugin_utils._run.run_state import RunState
from ..plugin_utils._steps import reboot, verification

_OPTIONS = {
    "step": {
        "type": "str",
        "choices": ["plan", "baseline", "gate", "maintenance_gate", "rollback_gate"],
        "required": True,
    },
    "kinds": {"type": "list", "elements": "str", "default": []},
    "sources": {"type": "dict"},
    "journal": {"type": "dict"},
}
_EARLIER_STEPS = ("upgrade_kernel_choice", "preflight")


class ActionModule(NodeAction):
    def run(self, tmp: None = None, task_vars: Any = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        arguments, run = self.validate_argument_spec(_OPTIONS)[1], RunState(task_vars)
        if arguments["step"] == "plan":
            return {"changed": False, **self._plan(run, arguments["kinds"], arguments["sources"])}
        if arguments["step"] == "baseline":
            return {"changed": False, "baseline": gate.baseline(run)}
        return {"changed": False, **_gate(run, arguments["journal"], arguments["step"])}

    def _plan(self, run: RunState, kinds: list[str], sources: Mapping[str, Any]) -> dict[str, Any]:
        """A node that is blocked gets only `findings`, which are empty if an earlier step has the blocker."""
        if any(run.outcome(step).get(trouble) for step in _EARLIER_STEPS for trouble in ("failed", "unreachable")):
            return {"findings": []}
        if not run.plan["stack"]:
            return {"findings": run.plan["findings"]}
        if kinds and any(map(is_bad, run.outcome("preflight")["findings"])):
            return {"findings": []}
        is_maintenance = maintenance.KIND in kinds
        files = [*site_tasks.HOOKS, *(["maintenance_tasks"] if is_maintenance else ())]
        blockers = list(site_tasks.blockers({name: run.setting(name) for name in files}, self._task))
        if is_maintenance:
            blockers += maintenance.slips(run, self.typed(files, run.variables).get("maintenance_tasks"))
        if blockers:
            return {"findings": blockers}
        sets = list(run.plan["sets"].values()) if kinds else []
        kernel = run.outcome("upgrade_kernel_choice").get("release")
        packages = self.call("upgrade_packages", run.variables, step="plan", sets=sets, sources=sources, release=kernel)
        if packages.get("failed"):
            return {"findings": [finding("packages", "fail", "upgrade", found=packages.get("msg", ""))]}
        consent = reboot.consent(run, self.is_controller(run.node))
        work = maintenance.asked_of(run, self._task.get_variable_manager().extra_vars) if is_maintenance else None
        # As if it were sick, since only the checks can show that a node may be left alone.
        plan = node_plan.make(run, kinds, packages, consent, work, is_sick=True)
        needs_checks = plan.operation in node_plan.CHANGING and run.plan["is_gpu_node"] and run.node.gpus
        findings, facts = self._passive_checks(run) if needs_checks else ([], {})
        faults = gate.unwaived(run, findings, date.today())
        if work and not faults:
            plan = node_plan.make(run, kinds, packages, consent, work)
        plan.faults = faults
        plan.warning_count = sum(item["status"] not in ("pass", "skip") for item in findings)
        plan.versions_from, plan.versions_to = movement.version_change(run, plan.operation, packages, facts)
        planned = upgrades.planned(run, plan, packages) if self._task.check_mode else {}
        return {**asdict(plan), "sets": packages["sets"], **planned}

    def _passive_checks(self, run: RunState) -> tuple[list[Finding], dict[str, Any]]:
        """They are safe under load, and give the same answer in a dry run."""
        health = self.call("gpu_health", run.variables, **verification.options(run, Mode.UPGRADE) | {"port_timeout": 0})
        if health.get("failed"):
            return [finding("error", "unknown", "health checks", found=health.get("msg", ""))], {}
        return verification.weigh(health["findings"], run, Mode.UPGRADE), health["facts"]


def _gate(run: RunState, journal: Mapping[str, Any], step: str) -> dict[str, Any]:
    before, today, is_rollback = journal["findings_before"], date.today(), step == "rollback_gate"
    losses: list[Finding] = []
    if step == "maintenance_gate":
        regressions = gate.after_maintenance(run, before, today, journal["boot_id_before"])
    else:
        regressions = gate.regressions(run, before, today, is_rollback)
    if is_rollback:
        regressions += gate.wrong_driver(run, journal["versions_before"], before)
        losses = gate.losses(run, before, today, is_rollback)
    show({run.variables["inventory_hostname"]: [*regressions, *losses]})
    result = {"regressions": regressions, "findings": losses}
    return {**result, "failed": True, "msg": gate.reason(regressions)} if regressions else result
