# Copyright: The gpufleet.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Verifies a node against its plan."""

from __future__ import annotations

from typing import Any

from ..module_utils._core.findings import UNTESTED, finding
from ..module_utils._health.driver import preflight
from ..plugin_utils._actions.action import NodeAction
from ..plugin_utils._core.modes import Mode
from ..plugin_utils._run.run_state import RunState
from ..plugin_utils._steps import verification


class ActionModule(NodeAction):
    def run(self, tmp: None = None, task_vars: Any = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        run = RunState(task_vars, self._task.check_mode)
        if not run.plan.get("stack"):
            return {"changed": False, "findings": run.plan.get("findings", []), "can_run_cuda": False}
        if run.plan["settings"]["preflight_allow_no_gpu"] and not run.node.gpus:
            absent = preflight.gpus_present(run.node, allow_none=True)
            untested = finding(UNTESTED, "warn", "not tested", found="It has no GPU, so nothing was verified.")
            return {"changed": False, "findings": [absent, untested], "can_run_cuda": False}
        mode, read = verification.expectations(run), task_vars["hostvars"].raw_get
        hosts = task_vars["groups"].get("subnet_managers", ()) if mode is Mode.SITE else ()
        managers = [RunState(read(host), run.check_mode) for host in hosts]
        health = self.read("gpu_health", task_vars, **verification.options(run, mode))
        passed = {item["check"] for item in health["findings"] if item["status"] == "pass"}
        return {
            "changed": False,
            "findings": verification.weigh(health["findings"], run, mode, managers),
            "facts": health["facts"],
            "pins": verification.pins_for_peers(run, mode),
            "can_run_cuda": "gpu.smi" in passed and not run.is_pending("nvidia_driver_activation"),
        }
