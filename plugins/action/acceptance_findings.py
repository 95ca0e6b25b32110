# Copyright: The gpufleet.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Gives a node its share of the comparison, and says whether its load has run to the end."""

from __future__ import annotations

from typing import Any

from ..plugin_utils._acceptance import loads
from ..plugin_utils._actions.action import FleetAction
from ..plugin_utils._run.run_state import RunState


class ActionModule(FleetAction):
    def run(self, tmp: None = None, task_vars: Any = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        run = RunState(task_vars, self._task.check_mode)
        own = run.outcome("acceptance_comparison").get("by_host", {}).get(task_vars["inventory_hostname"])
        if own is None:
            return {"changed": False, "skipped": True}
        findings, is_complete = (
            [*own["findings"], *loads.gaps(run)],
            loads.is_complete(run.outcome("acceptance_stress")),
        )
        return {**own, "changed": False, "findings": findings, "is_complete": is_complete}
