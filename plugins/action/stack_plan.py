# Copyright: The gpufleet.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Probes a node, reads the settings and resolves its stack."""

from __future__ import annotations

import functools
import re
from datetime import date
from typing import Any

from ansible.errors import AnsibleActionFail, AnsibleError
from ansible.module_utils.parsing.convert_bool import boolean

from ..module_utils._core.findings import is_bad
from ..module_utils._nfs.callers import INVENTORY
from ..plugin_utils._actions.action import NodeAction
from ..plugin_utils._clients.inheritance import Inheritance
from ..plugin_utils._components import registry
from ..plugin_utils._core import node
from ..plugin_utils._core.modes import Mode
from ..plugin_utils._guard import claims
from ..plugin_utils._lock import binding
from ..plugin_utils._report.display import show
from ..plugin_utils._run import callers
from ..plugin_utils._run.run_state import RunState
from ..plugin_utils._settings import deepops
from ..plugin_utils._steps import plan

_OPTIONS = {
    "swaps": {"type": "bool", "default": False},
    "workloads": {"type": "bool", "default": False},
    "locks": {"type": "bool", "default": False},
    "kernel": {"type": "dict"},
    "settings": {"type": "dict", "default": {}},
}
#: The error of the ssh connection, and that of the local one.
_NO_PROMPT = re.compile(r"waiting for (privilege escalation prompt|become success or become password prompt)")
_SUDO_RS = (
    "Ansible did not see sudo ask for the become password. Ubuntu 26.04's sudo-rs words its prompt in a way that only "
    "ansible-core 2.21.6 and newer recognise. Use one of those, or set `ansible_become_exe: sudo.ws` for this host. "
    "On another system, sudo is slow to start: raise ansible_timeout."
)


def _place(task_vars: dict[str, Any], inherited: Inheritance) -> plan.Place:
    groups = frozenset(map(str, task_vars["group_names"]))
    managers = list(task_vars["groups"]["subnet_managers"]) if "subnet_managers" in groups else []
    return plan.Place(groups, managers.index(task_vars["inventory_hostname"]) if managers else None, inherited)


class ActionModule(NodeAction):
    def _role(self, mode: Mode) -> str | None:
        """The role that has this task as its dependency, where the plan is for that role alone."""
        if mode is not Mode.ROLE:
            return registry.ROLE_OF_MODE.get(mode)
        names = [role.get_name(include_role_fqcn=False) for role in self._task.get_dep_chain() or ()]
        return next((name for name in reversed(names) if name in registry.BY_ROLE), None)

    def _matches(self, pattern: Any, task_vars: dict[str, Any]) -> bool:
        """Whether this host matches the pattern, as in a play's `hosts`. An invalid pattern matches no host."""
        inventory = self._task.get_variable_manager()._inventory
        try:
            hosts = [] if pattern is deepops.UNREADABLE else inventory.get_hosts(pattern, True, True)
        except (AnsibleError, IndexError):
            return False
        return any(host.name == task_vars["inventory_hostname"] for host in hosts)

    def _probe(self, mode: Mode, task_vars: dict[str, Any]) -> dict[str, Any]:
        if not claims.is_needed(mode, self._role(mode)):
            return self.read("node_info", task_vars)
        may_take_over = boolean(self.typed(["upgrade_take_over"], task_vars).get("upgrade_take_over"), strict=False)
        call = functools.partial(self.read, "node_claim", task_vars)
        result = claims.take(call, may_take_over, stops_whole_run=mode not in (Mode.ROLE, Mode.ACCEPTANCE))
        if not result["rival"] and not self._task.check_mode:
            claims.hold(self._connection)
        return result

    def run(self, tmp: None = None, task_vars: Any = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        arguments = self.validate_argument_spec(_OPTIONS)[1]
        mode = RunState(task_vars).mode
        try:
            probed = self._probe(mode, task_vars)
        except AnsibleError as error:
            if _NO_PROMPT.search(str(error)):
                raise AnsibleActionFail(_SUDO_RS) from None
            raise
        typed = self.settings(task_vars) | arguments["settings"]
        typed |= {name: self._matches(typed[name], task_vars) for name in deepops.HOST_PATTERNS if typed.get(name)}
        locks = arguments["locks"] or mode is Mode.LOCK
        purpose = plan.Purpose(
            arguments["swaps"], arguments["kernel"] or None, locks, self._role(mode), arguments["workloads"]
        )
        component = registry.BY_ROLE.get(purpose.role or "")
        path = None if component and component.ignores_lock else self.lock_path(task_vars)
        is_written = locks or mode is Mode.ADOPT
        lock, problems = binding.open_lock(path, bool(typed.get("gpufleet_lock_file")), is_written)
        place = _place(task_vars, self.inherited(task_vars))
        result = plan.make(typed, node.load(probed["node"]), date.today(), place, lock, purpose)
        result["findings"] += [*problems, *([claims.refusal(probed["rival"])] if probed.get("rival") else ())]
        list_setting = component.lists.get(purpose.role or "") if component else None
        result["caller"] = callers.name(self._task, task_vars, list_setting) if list_setting else INVENTORY
        # A playbook collects the blockers of all its nodes, and shows them together.
        if mode is Mode.ROLE:
            # Each role of a user's play makes its own plan.
            warned = [item for item in RunState(task_vars).plan.get("findings", ()) if item["status"] == "warn"]
            show({task_vars["inventory_hostname"]: [item for item in result["findings"] if item not in warned]})
        if mode is Mode.ROLE and probed.get("rival"):
            raise AnsibleActionFail("Another run is working on this node: see the finding above.")
        if mode is Mode.ROLE and any(map(is_bad, result["findings"])):
            raise AnsibleActionFail("This stack cannot work on this node: see the findings above.")
        # The interpreter that was discovered for the probe, which later tasks would otherwise look for again.
        return {**result, "changed": False, "ansible_facts": probed.get("ansible_facts", {})}
