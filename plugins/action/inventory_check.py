# Copyright: The gpufleet.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Fails a run that selects no node."""

from __future__ import annotations

from typing import Any

from ..plugin_utils import inventory
from ..plugin_utils.action import FleetAction

_OPTIONS = {"groups": {"type": "list", "elements": "str", "required": True}}


class ActionModule(FleetAction):
    def run(self, tmp: None = None, task_vars: Any = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        wanted = self.validate_argument_spec(_OPTIONS)[1]["groups"]
        sources = task_vars.get("ansible_inventory_sources", ())
        problem = inventory.problem(wanted, task_vars["groups"], task_vars["ansible_play_hosts"], sources)
        return {"failed": True, "msg": problem} if problem else {"changed": False}
