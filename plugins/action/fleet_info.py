# Copyright: The gpufleet.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Tells each host of the play what it needs to know about the others."""

from __future__ import annotations

from typing import Any

from ..plugin_utils._actions.action import FleetAction
from ..plugin_utils._clients import agreement


class ActionModule(FleetAction):
    def run(self, tmp: None = None, task_vars: Any = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        runs = self.runs(task_vars)
        off_by_host = [set(run.roles_off) for run in runs.values() if run.plan.get("stack")]
        return {
            "changed": False,
            "roles_off": sorted(set.intersection(*off_by_host)) if off_by_host else [],
            "clients_wait": agreement.waiting(runs),
            "late_servers": [host for host, run in runs.items() if run.outcome("nfs_server_packages").get("pending")],
        }
