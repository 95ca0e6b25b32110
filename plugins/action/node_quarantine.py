# Copyright: The gpufleet.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Tells the module how the node reaches its schedulers, and refuses to return a node that was not fully tested."""

from __future__ import annotations

from typing import Any

from ..plugin_utils._actions.action import NodeAction
from ..plugin_utils._components import health_watch
from ..plugin_utils._run.run_state import RunState
from ..plugin_utils._steps import resume


class ActionModule(NodeAction):
    def run(self, tmp: None = None, task_vars: Any = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        run, state = RunState(task_vars, self._task.check_mode), self._task.args["state"]
        if "settings" not in run.plan:
            # The node did not answer, or a setting is wrong. The summary says which.
            return {"changed": False, "skipped": True}
        if state == "released" and (refusal := resume.refusal(run, self._task.args["standing"])):
            return {"changed": False, "findings": [refusal], "is_released": False}
        access = health_watch.scheduler_access(run.plan["settings"])
        return self.call("node_quarantine", task_vars, state=state, access=access)
