# Copyright: The gpufleet.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Calls a module, unless `converged_steps` has its result already. meta/runtime.yml lists the modules."""

from __future__ import annotations

from typing import Any

from ansible.plugins.action.normal import ActionModule as Normal

from ..plugin_utils._run.run_state import RunState
from ..plugin_utils._steps import converged


class ActionModule(Normal):
    def run(self, tmp: None = None, task_vars: Any = None) -> dict[str, Any]:
        module = self._task.action.rpartition(".")[2]
        result: dict[str, Any] | None = converged.result_of(RunState(task_vars), module, self._task.args)
        return result or super().run(tmp, task_vars)
