# Copyright: The gpufleet.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Takes a host through one step of a round of all-reduces."""

from __future__ import annotations

import time
from typing import Any

from ..plugin_utils._actions.action import NodeAction
from ..plugin_utils._fabric import group_rounds
from ..plugin_utils._run.run_state import RunState

_OPTIONS = {"step": {"type": "str", "choices": ["lead", "join", "collect", "result"], "required": True}}


class ActionModule(NodeAction):
    def run(self, tmp: None = None, task_vars: Any = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        step, run = self.validate_argument_spec(_OPTIONS)[1]["step"], RunState(task_vars)
        host, schedule = str(task_vars["inventory_hostname"]), run.outcome("nccl_test_groups")
        if step == "result":
            return {"changed": False, "findings": [], "figures": [], **schedule.get("by_host", {}).get(host, {})}
        earlier = run.outcome(f"nccl_test_{step}")
        if earlier.get("failed") or earlier.get("unreachable"):
            # This result takes the place of the last round's, which holds the error.
            return dict(earlier)
        if step == "collect":
            arguments = group_rounds.to_collect(host, run, time.time())
        else:
            arguments = group_rounds.to_start(
                host, run, step, lambda name: RunState(task_vars["hostvars"].raw_get(name))
            )
        answer = {"changed": False, "token": schedule["token"]}
        if not arguments:
            return answer
        result = self.read("all_reduce_ranks", task_vars, **arguments)
        return {**answer, **{key: result.get(key) for key in ("busy", "progress")}}
