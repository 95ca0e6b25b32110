# Copyright: The gpufleet.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Refuses a node that another run has, and tells the module the node's settings and who depends on it."""

from __future__ import annotations

from typing import Any

from ..plugin_utils._actions.action import NodeAction
from ..plugin_utils._run.run_state import RunState
from ..plugin_utils._steps import uninstall

_OPTIONS = {"state": {"type": "str", "choices": ["query", "absent"], "required": True}}


class ActionModule(NodeAction):
    def run(self, tmp: None = None, task_vars: Any = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        state, run = self.validate_argument_spec(_OPTIONS)[1]["state"], RunState(task_vars, self._task.check_mode)
        if state == "absent":
            return self.call("node_uninstall", task_vars, state=state, **uninstall.arguments(run, is_surveyed=True))
        if refusals := uninstall.refusals(run):
            return {"changed": False, "findings": refusals}
        result = self.call("node_uninstall", task_vars, state=state, **uninstall.arguments(run, is_surveyed=False))
        return result if result.get("failed") else {**result, **uninstall.place_in_the_order(run)}
