# Copyright: The gpufleet.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Runs in one round trip the steps of site.yml that have nothing to change."""

from __future__ import annotations

from typing import Any

from ansible.utils.display import Display

from ..plugin_utils._actions.action import NodeAction
from ..plugin_utils._report.text import harmless
from ..plugin_utils._run.run_state import RunState
from ..plugin_utils._steps import converged

# Read in Ansible's main process, so that the workers inherit them and do not each parse the roles' tasks.
converged.templates()


class ActionModule(NodeAction):
    def run(self, tmp: None = None, task_vars: Any = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        run = RunState(task_vars)
        secrets = [name for name, value in self.typed(converged.MODULES_OF_SECRET, task_vars).items() if value]
        total: dict[str, Any] = {"changed": False, "diff": [], "steps": {}}
        for module, steps in (
            ("converged_steps", converged.requests(run, secrets)),
            ("converged_host_steps", converged.host_requests(run, secrets)),
        ):
            result = self._try(module, steps, task_vars) if steps else {}
            total["changed"] |= bool(result.get("changed"))
            total["diff"] += result.get("diff", [])
            total["steps"] |= result.get("steps", {})
            # A step has work, after which no result would be taken.
            if len(result.get("steps", ())) < len(steps):
                break
        return total

    def _try(self, module: str, steps: dict[str, Any], task_vars: Any) -> dict[str, Any]:
        result = self.call(module, task_vars, steps=steps)
        if result.get("failed"):
            # No failure of the run: a step that is at fault fails again in its own task, which names it.
            details = result.get("module_stderr") or result.get("module_stdout") or ""
            cause = " ".join([str(result.get("msg", "")), *details.strip().splitlines()[-1:]])
            host = task_vars["inventory_hostname"]
            Display().warning(harmless(f"{host}: the shared round trip failed, so each step runs on its own: {cause}"))
        return result
