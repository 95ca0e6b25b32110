# Copyright: The gpufleet.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Writes the variables that describe the play's nodes, and names the outliers."""

from __future__ import annotations

from typing import Any

from ansible.errors import AnsibleActionFail

from ..module_utils._core.errors import GpufleetError
from ..module_utils._core.files import Changes
from ..plugin_utils._actions.action import FleetAction
from ..plugin_utils._adoption import inventory, variables
from ..plugin_utils._core.host_list import host_list
from ..plugin_utils._report.display import show


class ActionModule(FleetAction):
    def run(self, tmp: None = None, task_vars: Any = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        runs, changes = self.runs(task_vars), Changes(self._task.check_mode)
        read = {host: run for host, run in runs.items() if "node" in run.plan}
        if refused := {host: run.plan["findings"] for host, run in read.items() if not run.plan["stack"]}:
            show(refused)
            raise AnsibleActionFail("Nothing was written: see the findings above.")
        unread = [
            host for host in dict.fromkeys([*runs, *task_vars["groups"].get("gpu_nodes", ())]) if host not in read
        ]
        try:
            folder = variables.folder_of(task_vars.get("ansible_inventory_sources", ()))
            adoption = inventory.adopt(read, folder, is_whole=not unread)
            variables.write(adoption.files, changes)
        except (GpufleetError, OSError) as error:
            raise AnsibleActionFail(str(error)) from error
        outliers = [host for host, count in adoption.outcome.distances.items() if count]
        lines = [
            f"{diff['before_header']} {'would change' if changes.check_mode else 'has been written'}."
            for diff in changes.diffs
        ]
        lines += adoption.notes
        lines += [f"Not read, though the group's variables apply to them: {host_list(unread)}."] if unread else []
        show(
            adoption.outcome.findings, [*lines, f"Nodes that differ from their peers: {host_list(outliers) or 'none'}."]
        )
        return {"changed": changes.changed, "diff": changes.diffs, "models": adoption.models}
