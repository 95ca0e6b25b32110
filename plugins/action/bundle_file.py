# Copyright: The gpufleet.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Writes a node's support bundle from what the role has read. It needs no connection to the node."""

from __future__ import annotations

from datetime import UTC, datetime
from typing import Any

from ..module_utils._bundle.redaction import Redactor
from ..module_utils._core.errors import GpufleetError
from ..plugin_utils._bundle import checks, contents, folder, halves
from ..plugin_utils._bundle.action import BundleAction
from ..plugin_utils._run.run_state import RunState


class ActionModule(BundleAction):
    _requires_connection = False

    def run(self, tmp: None = None, task_vars: Any = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        host, redactor = str(task_vars["inventory_hostname"]), Redactor(self.secrets(task_vars))
        if problem := halves.problem(task_vars["_bundle_logs"]):
            return {"failed": True, "msg": f"No bundle: {redactor.hide(problem)}"}
        try:
            place = self.folder(task_vars)
            if self._task.check_mode:
                return {"changed": False, "path": str(place), "unanswered": []}
            read = halves.join(task_vars["_bundle_logs"], task_vars["_bundle_gpus"])
            now = datetime.now(UTC)
            findings = checks.findings(RunState(task_vars), read["findings"])
            path = folder.write(place, host, now, contents.files(host, now, {**read, "findings": findings}, redactor))
        except GpufleetError as error:
            return {"failed": True, "msg": f"No bundle: {error}"}
        return {"changed": False, "path": str(path), "unanswered": contents.unanswered(read["parts"])}
