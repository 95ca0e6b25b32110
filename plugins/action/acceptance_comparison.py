# Copyright: The gpufleet.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Compares the loaded GPUs with each other and with the stored results. It names the nodes to retest, or decides."""

from __future__ import annotations

from typing import Any

from ansible.errors import AnsibleActionFail
from ansible.utils.display import Display

from ..module_utils._core import clock
from ..module_utils._core.errors import GpufleetError
from ..plugin_utils._acceptance import comparison, loads
from ..plugin_utils._acceptance.model import no_baselines
from ..plugin_utils._actions.action import FleetAction
from ..plugin_utils._components import acceptance
from ..plugin_utils._run.run_state import RunState

_OPTIONS = {name: {"type": "bool", "default": False} for name in ("final", "alone")}


class ActionModule(FleetAction):
    def run(self, tmp: None = None, task_vars: Any = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        arguments = self.validate_argument_spec(_OPTIONS)[1]
        own = {str(task_vars["inventory_hostname"]): RunState(task_vars)}
        runs = own if arguments["alone"] else self.runs(task_vars)
        nodes = [loads.node(host, run) for host, run in runs.items() if acceptance.is_tested(run)]
        try:
            destination = self.destination(task_vars)
            compared = comparison.compare(nodes, destination.folder.baselines() if destination else no_baselines())
        except GpufleetError as error:
            raise AnsibleActionFail(str(error)) from error
        if not arguments["final"]:
            return {"changed": False, "suspects": [host for host, own in compared.items() if own.needs_retest]}
        try:
            if destination and not self._task.check_mode:
                destination.folder.update_baselines(lambda baselines: comparison.remember(compared, baselines))
        except GpufleetError as error:
            # The test took the nodes' time, so its findings are still shown.
            Display().warning(f"The results were not kept for the next test. {error}")
        now = clock.now()
        by_host = {
            host: {"findings": own.findings, "result": own.result(now), "has_other_nodes": own.has_other_nodes}
            for host, own in compared.items()
        }
        return {"changed": False, "by_host": by_host}
