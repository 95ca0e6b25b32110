# Copyright: The gpufleet.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Reads one half of a node's support bundle, and keeps it on the controller until the bundle is written."""

from __future__ import annotations

from typing import Any

from ..module_utils._core.errors import GpufleetError
from ..plugin_utils._bundle import checks, folder, halves
from ..plugin_utils._bundle.action import BundleAction
from ..plugin_utils._run.run_state import RunState

_OPTIONS = {"half": {"type": "str", "choices": ["logs", "gpus"], "required": True}}


class ActionModule(BundleAction):
    def run(self, tmp: None = None, task_vars: Any = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        half = self.validate_argument_spec(_OPTIONS)[1]["half"]
        try:
            # Before the node is read, which can take minutes.
            folder.check(self.folder(task_vars))
        except GpufleetError as error:
            return {"failed": True, "msg": str(error)}
        health = checks.options(RunState(task_vars), self.readable(checks.SETTINGS, task_vars))
        result = self.read("bundle_parts", task_vars, half=half, hide=self.secrets(task_vars), health=health)
        # The interpreter that was discovered, which later tasks would otherwise look for again.
        answer = {"changed": False, "ansible_facts": result.get("ansible_facts", {})}
        return answer if self._task.check_mode else {**answer, "kept": halves.keep(result["read"])}
