# Copyright: The gpufleet.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Chooses the groups for the next round of all-reduces."""

from __future__ import annotations

import time
from typing import Any

from ..plugin_utils._actions.action import FleetAction
from ..plugin_utils._fabric import group_rounds
from ..plugin_utils._run.run_state import RunState

_OPTIONS = {"step": {"type": "str", "choices": ["first", "started", "next"], "required": True}}


class ActionModule(FleetAction):
    def run(self, tmp: None = None, task_vars: Any = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        step, runs = self.validate_argument_spec(_OPTIONS)[1]["step"], self.runs(task_vars)
        schedule: Any = RunState(task_vars).outcome("nccl_test_groups")
        if step == "first":
            # Under `serial`, the hosts of earlier batches still have their results.
            schedule, runs = None, {str(host): runs[host] for host in task_vars["ansible_play_batch"]}
        if step == "started":
            return {"changed": False, **group_rounds.started(schedule, runs, time.time())}
        return {"changed": False, **group_rounds.advance(schedule, runs, task_vars["ansible_forks"], time.time())}
