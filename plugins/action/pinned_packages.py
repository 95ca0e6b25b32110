# Copyright: The gpufleet.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Calls the module, unless site.yml's preflight has just found the set installed, pinned and held as it should be."""

from __future__ import annotations

from typing import Any

from ansible.plugins.action.normal import ActionModule as Normal

from ..plugin_utils._run.run_state import RunState


def _waits_for_gpu_nodes(run: RunState, name: str | None) -> Any:
    """A client keeps what it has until they can run its successor. A new client has nothing to keep."""
    has_it = run.is_client and name in run.plan.get("node", {}).get("pinned_sets", ())
    return has_it and run.variables.get("_gpufleet_fleet", {}).get("clients_wait", {}).get(name)


class ActionModule(Normal):
    def run(self, tmp: None = None, task_vars: Any = None) -> dict[str, Any]:
        run, arguments = RunState(task_vars), self._task.args
        members = run.kept(arguments)
        if members is None:
            if defer := _waits_for_gpu_nodes(run, arguments.get("name")):
                arguments["rules"] = {**arguments["rules"], "defer": defer}
            result: dict[str, Any] = super().run(tmp, task_vars)
            return result
        return {"changed": False, "findings": [], "packages": members, "steps": [], "pending": False}
