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
        secrets = self.typed(converged.MODULE_OF_SECRET, task_vars)
        steps = converged.requests(RunState(task_vars), [name for name, value in secrets.items() if value])
        if not steps:
            return {"changed": False, "steps": {}}
        result = self.call("converged_steps", task_vars, steps=steps)
        if result.get("failed"):
            # No failure of the run: a step that is at fault fails again in its own task, which names it.
            details = result.get("module_stderr") or result.get("module_stdout") or ""
            cause = " ".join([str(result.get("msg", "")), *details.strip().splitlines()[-1:]])
            host = task_vars["inventory_hostname"]
            Display().warning(harmless(f"{host}: the shared round trip failed, so each step runs on its own: {cause}"))
        return {
            "changed": bool(result.get("changed")),
            "diff": result.get("diff", []),
            "steps": result.get("steps", {}),
        }
