# Copyright: The gpufleet.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Reads the security updates that a node's holds keep back, and says how this inventory would take each."""

from __future__ import annotations

from typing import Any

from ..plugin_utils._actions.action import NodeAction
from ..plugin_utils._run.run_state import RunState
from ..plugin_utils._steps import security_updates


class ActionModule(NodeAction):
    def run(self, tmp: None = None, task_vars: Any = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        run = RunState(task_vars)
        result = self.read("security_updates_info", task_vars, **security_updates.options(run))
        return {"changed": False, "findings": security_updates.findings(result, run)}
