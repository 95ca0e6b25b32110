# Copyright: The gpufleet.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Calls the module until the test has ended, shows its progress, and has Ctrl-C stop it."""

from __future__ import annotations

import secrets
import time
from typing import Any

from ansible.utils.display import Display

from ..module_utils._stress.model import Progress
from ..module_utils._stress.store import SWITCHES
from ..plugin_utils._actions import cancellation
from ..plugin_utils._actions.action import NodeAction
from ..plugin_utils._guard import claims

#: Made in Ansible's main process, so it is the same in every task of the run.
_RUN_SECRET = secrets.token_hex(16)
#: The module makes the file first of all, and may be on its way to the node just now.
_STOP = f"for try in 1 2 3 4 5 6 7 8 9 10; do echo > {SWITCHES}/{_RUN_SECRET} && exit; sleep 1; done; exit 1"
#: Progress is shown at each tenth of the test, and at least this often.
_QUIET_S = 600

cancellation.on_interrupt("the GPU stress test", "End it with the module gpu_stress and state=stopped.")


def _line(host: str, progress: Progress) -> str:
    heat = f", hottest GPU {progress['max_temperature_c']} C" if progress["max_temperature_c"] else ""
    minutes, seconds = divmod(int(progress["elapsed_s"]), 60)
    return (
        f"{host}: GPU stress test {progress['percent']}% after {minutes} min {seconds} s, in {progress['part']}{heat}"
    )


class ActionModule(NodeAction):
    def run(self, tmp: None = None, task_vars: Any = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        host, shown, shown_s = task_vars["inventory_hostname"], None, time.monotonic()
        if not self._task.check_mode:
            cancellation.register(host, self._connection, _STOP)
        while True:
            result = self.call("gpu_stress", task_vars, **{**self._task.args, "run_secret": _RUN_SECRET})
            if result.get("state") != "running":
                if "state" in result:
                    cancellation.withdraw(host)
                return result
            if self._task.args.get("state") == "started":
                claims.hold(self._connection)
                return result
            progress = result["progress"]
            if progress and (progress["percent"] // 10 != shown or time.monotonic() - shown_s >= _QUIET_S):
                shown, shown_s = progress["percent"] // 10, time.monotonic()
                Display().display(_line(host, progress))
