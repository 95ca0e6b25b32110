# Copyright: The gpufleet.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Makes a dry run of a node's package sets, and lists its blockers."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ..module_utils._core.findings import Finding
from ..plugin_utils._actions import gpu_nodes
from ..plugin_utils._actions.action import NodeAction
from ..plugin_utils._clients import exports
from ..plugin_utils._run.run_state import RunState
from ..plugin_utils._settings import loader
from ..plugin_utils._steps import preflight

#: A few GPU nodes are enough to show what an export's networks and patterns stand for.
_MOST_COMPARED = 32


def _host(name: str, task_vars: Any) -> exports.Host:
    typed = dict(gpu_nodes.reader(task_vars)(name, ["ansible_host", "nfs_server_exports"]))
    run = RunState(task_vars["hostvars"].raw_get(name))
    addresses = run.plan.get("node", {}).get("addresses", ())
    names = [str(name), str(typed.pop("ansible_host", name)), *addresses]
    if name not in task_vars["groups"].get("nfs_servers", ()):
        return exports.Host(names)
    return exports.Host(names, run.setting("nfs_server_exports") or loader.load(typed)[0]["nfs_server_exports"])


def _unexported(run: RunState, task_vars: Any) -> Iterator[Finding]:
    groups = task_vars["groups"]
    servers = [_host(name, task_vars) for name in groups.get("nfs_servers", ())]
    others = [_host(name, task_vars) for name in list(groups.get("gpu_nodes", ()))[:_MOST_COMPARED] if servers]
    return exports.check(_host(task_vars["inventory_hostname"], task_vars), run.plan["nfs"]["mounts"], servers, others)


class ActionModule(NodeAction):
    _VALID_ARGS = frozenset(("sources",))

    def run(self, tmp: None = None, task_vars: Any = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        run = RunState(task_vars)
        stack, offers = None, {}
        if run.plan["stack"]:
            stack, sets = run.stack, list(run.plan["sets"].values())
            offers = self.call("packages_info", task_vars, sets=sets, sources=self._task.args.get("sources"))
        findings = preflight.findings(run.node, stack, run.plan, offers)
        if run.is_client and stack and run.plan["nfs"]["mounts"]:
            findings += _unexported(run, task_vars)
        seen = {"renewed_keys": offers.get("renewed_keys", []), "kept": offers.get("kept", {})}
        return {"changed": False, "findings": findings, **seen}
