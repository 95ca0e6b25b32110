# Copyright: The gpufleet.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Decides which of the held nodes return to service, by the same verdict that the summary then prints."""

from __future__ import annotations

from datetime import date
from typing import Any

from ..module_utils._core import clock
from ..plugin_utils._acceptance import holding
from ..plugin_utils._actions.action import FleetAction
from ..plugin_utils._components import acceptance
from ..plugin_utils._core.modes import Mode
from ..plugin_utils._report import publishing, verdict

_PLAYBOOK = Mode.ACCEPTANCE.value


class ActionModule(FleetAction):
    def run(self, tmp: None = None, task_vars: Any = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        is_ahead = self.validate_argument_spec({"ahead": {"type": "bool", "default": False}})[1]["ahead"]
        runs = self.runs(task_vars)
        stored = self.stored_report(task_vars, _PLAYBOOK, runs)
        batch = task_vars["ansible_play_batch"]
        waiting = {host for host, run in runs.items() if not run.plan and host not in batch}
        fleet = verdict.decide(runs, set(task_vars["ansible_play_hosts"]), date.today(), waiting, stored)
        if is_ahead:
            self.publish_ahead(
                task_vars, lambda to: publishing.publish(to, fleet, runs, _PLAYBOOK, task_vars["groups"])
            )
            return {"changed": False}
        by_host, now = {}, clock.now()
        for node in fleet.nodes:
            run, entries = runs[node["name"]], [*node["findings"], *fleet.kept[node["name"]]]
            if acceptance.is_held(run):
                by_host[node["name"]] = holding.ended(run, entries, now)
            elif run.outcome("acceptance_survey").get("is_releasing") and (own := holding.released(run, entries, now)):
                by_host[node["name"]] = own
        return {"changed": False, "by_host": by_host}
