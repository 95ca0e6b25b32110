# Copyright: The gpufleet.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Prints where each host's support bundle is."""

from __future__ import annotations

from typing import Any

from ansible.utils.display import Display

from ..module_utils._core.plural import counted
from ..plugin_utils._actions.action import FleetAction
from ..plugin_utils._report.printable import one_line


class ActionModule(FleetAction):
    def run(self, tmp: None = None, task_vars: Any = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        bundles = {}
        Display().display("")
        for host in map(str, task_vars["ansible_play_hosts_all"]):
            result = task_vars["hostvars"].raw_get(host).get("_bundle_file")
            # Under `serial`, a host of a later batch.
            if result is None and host in task_vars["ansible_play_hosts"]:
                continue
            if not result or "path" not in result:
                Display().display(one_line(f"{host}: no bundle. The reason is above."), color="red")
            elif self._task.check_mode:
                Display().display(one_line(f"{host}: a run without --check would write a bundle in {result['path']}"))
            else:
                bundles[host], gaps = result["path"], len(result["unanswered"])
                note = f"  ({counted(gaps, 'part')} incomplete: see its summary.txt)" if gaps else ""
                Display().display(one_line(f"{host}: {result['path']}{note}"))
        return {"changed": False, "bundles": bundles}
