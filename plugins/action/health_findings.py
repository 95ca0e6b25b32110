# Copyright: The gpufleet.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Verifies a node against its plan."""

from __future__ import annotations

import typing
from typing import Any

from ..module_utils.checks import preflight
from ..plugin_utils import verification
from ..plugin_utils.action import NodeAction
from ..plugin_utils.run_state import RunState

_OPTIONS = {"playbook": {"type": "str", "choices": list(typing.get_args(verification.Playbook)), "default": "verify"}}


class ActionModule(NodeAction):
    def run(self, tmp: None = None, task_vars: Any = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        playbook: verification.Playbook = self.validate_argument_spec(_OPTIONS)[1]["playbook"]
        run = RunState(task_vars, self._task.check_mode)
        if not run.plan.get("stack"):
            return {"changed": False, "findings": run.plan.get("findings", []), "can_run_cuda": False}
        if run.plan["settings"]["preflight_allow_no_gpu"] and not run.node.gpus:
            absent = preflight.gpus_present(run.node, allow_none=True)
            return {"changed": False, "findings": [absent], "can_run_cuda": False}
        playbook = "verify" if playbook == "audit" and run.plan["is_as_found"] else playbook
        health = self.read("gpu_health", task_vars, **verification.options(run, playbook))
        passed = {item["check"] for item in health["findings"] if item["status"] == "pass"}
        return {
            "changed": False,
            "findings": verification.weigh(health["findings"], run, playbook),
            "facts": health["facts"],
            "pins": verification.pins(run, playbook),
            "can_run_cuda": "gpu.smi" in passed and not run.is_pending("nvidia_driver_activation"),
        }
