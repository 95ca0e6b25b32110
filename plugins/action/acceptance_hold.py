# Copyright: The gpufleet.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Takes a node through the steps of its hold, as far as it is idle and the run may have it."""

from __future__ import annotations

from typing import Any

from ..module_utils._core import clock
from ..module_utils._core.findings import UNTESTED, finding
from ..plugin_utils._acceptance import carried, holding
from ..plugin_utils._actions.action import NodeAction
from ..plugin_utils._run.run_state import RunState

_OPTIONS = {
    "step": {"type": "str", "choices": ["survey", "cancel", "close", "confirm", "settle"], "required": True},
    "record": {"type": "dict"},
}


class ActionModule(NodeAction):
    def run(self, tmp: None = None, task_vars: Any = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        arguments, run = self.validate_argument_spec(_OPTIONS)[1], RunState(task_vars, self._task.check_mode)
        if arguments["step"] == "settle":
            return self._settle(run, arguments["record"])
        steps = {"survey": self._survey, "cancel": self._cancel, "close": self._close, "confirm": self._confirm}
        return {"changed": False, **steps[arguments["step"]](run)}

    def _call(self, run: RunState, step: str, **more: Any) -> dict[str, Any]:
        access = {name: run.setting(f"drain_{name}") for name in ("schedulers", "slurm_node")}
        ignored = {name: run.setting(f"gpufleet_{name}") or [] for name in ("ignored_work", "ignored_gpus")}
        return self.call("acceptance_hold", run.variables, step=step, **ignored, **access, **more)

    def _survey(self, run: RunState) -> dict[str, Any]:
        if run.has_stopped or not run.plan["stack"]:
            return {}
        if refusals := holding.refusals(run):
            return {"findings": refusals}
        has_adapters = run.outcome("verify_health").get("facts", {}).get("adapters")
        lacks_forks = run.variables["ansible_forks"] < 2 <= len(run.variables["ansible_play_hosts"])
        if has_adapters and lacks_forks and not run.setting("acceptance_release"):
            # The fabric test would say so only after hours of load.
            return {"failed": True, "msg": "Both ends of a test of the fabric must run at once. Use two forks or more."}
        survey = self._call(run, "survey")
        if survey.get("failed"):
            return survey
        if run.setting("acceptance_release"):
            note = finding(UNTESTED, "skip", "not tested", "", "acceptance_release is set, so no test was run.")
            return {**survey, "findings": [note], "is_releasing": True}
        obstacles = holding.obstacles(survey, {})
        return {**survey, "findings": obstacles, "is_idle": not obstacles}

    def _cancel(self, run: RunState) -> dict[str, Any]:
        """What the load had found by then still counts, also if it has ended with nobody waiting for it."""
        return {"findings": run.outcome("acceptance_survey")["uncollected"]}

    def _close(self, run: RunState) -> dict[str, Any]:
        if run.has_stopped or not run.outcome("acceptance_survey").get("is_idle"):
            return {}
        if obstacles := holding.obstacles({}, run.outcome("acceptance_pods")):
            return {"findings": obstacles}
        if run.check_mode:
            return {"findings": [holding.untested("It is idle, and a real run would hold it and load it.")]}
        begun = holding.begun(run, clock.now())
        return {**self._call(run, "close", record=begun["record"]), "reason": begun["reason"]}

    def _confirm(self, run: RunState) -> dict[str, Any]:
        """A job may have started between the survey and the drain. The node is then put back as it was."""
        if "reason" not in run.outcome("acceptance_close"):
            return {}
        undone = {"settlement": holding.settlement(carried.earlier_record(run))}
        if run.has_stopped:
            return undone
        survey = self._call(run, "confirm")
        obstacles = holding.obstacles(survey, run.outcome("acceptance_cordon"))
        return {**survey, **undone, "findings": obstacles} if survey.get("failed") or obstacles else {"is_held": True}

    def _settle(self, run: RunState, record: dict[str, Any]) -> dict[str, Any]:
        kubernetes = run.outcome("acceptance_kubernetes")
        if not record.get("hold") and (kubernetes.get("failed") or kubernetes.get("unreachable")):
            return {"failed": True, "msg": "Kubernetes has not taken the node back, so it stays held. Run again."}
        result = self._call(run, "settle", record=record)
        return result if result.get("failed") else {**result, "record": record}
