# Copyright: The gpufleet.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Gives the module the watch's settings, with what verify.yml would expect of the node, and the watch's program."""

from __future__ import annotations

from typing import Any

from ..plugin_utils._actions.archive import ArchiveAction
from ..plugin_utils._components import health_watch
from ..plugin_utils._run.run_state import RunState
from ..plugin_utils._steps import verification


class ActionModule(ArchiveAction):
    def run(self, tmp: None = None, task_vars: Any = None) -> dict[str, Any]:
        run = RunState(task_vars)
        if run.plan["health_watch"]["is_enabled"]:
            settings = run.plan["settings"]
            config = {**health_watch.scheduler_access(settings), **health_watch.own_settings(settings)}
            self._task.args["config"] = {**config, "expected": verification.options_of_the_watch(run)}
        return super().run(tmp, task_vars)
