# Copyright: The gpufleet.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Reboots a node if it needs it and may. The decision and the reboot are one task, so the facts are fresh."""

from __future__ import annotations

import functools
import time
from typing import Any

from ansible.errors import AnsibleActionFail
from ansible.plugins.action.reboot import ActionModule as Reboot
from ansible.utils.display import Display

from ..module_utils._boot.did_not_help import reboot_did_not_help
from ..module_utils._core import plan_items
from ..module_utils._core.findings import Finding
from ..module_utils._core.plan_items import Item
from ..module_utils._guard.model import UNDRAINABLE
from ..module_utils._node.node import Node
from ..module_utils._probes import driver
from ..plugin_utils._actions.action import NodeAction
from ..plugin_utils._core.node import load
from ..plugin_utils._guard import claims, fleet
from ..plugin_utils._report.text import harmless
from ..plugin_utils._run.run_state import RunState
from ..plugin_utils._steps import reboot

_POLL_S = 10
#: The reasons against a reboot that do not go away by waiting.
_LASTING = UNDRAINABLE | {"lost_peer"}


class ActionModule(NodeAction, Reboot):
    _VALID_ARGS = Reboot._VALID_ARGS | {"surveyed"}

    def run(self, tmp: None = None, task_vars: Any = None) -> dict[str, Any]:
        run, is_surveyed = RunState(task_vars, self._task.check_mode), bool(self._task.args.get("surveyed"))
        if run.is_unchanged_since_preflight and not reboot.reasons(run.node, run):
            return {"changed": False, "rebooted": False, "reasons": [], "findings": []}
        node, decision = self._decide(run, is_surveyed, task_vars)
        why = list(map(str, decision.reasons))
        if decision.reboot and not is_surveyed and fleet.services_of(node, task_vars["group_names"]):
            pending = reboot.pending_reboot(
                decision.reasons, "the nodes that depend on it have not been asked", "Run again."
            )
            questions = fleet.questions(node, task_vars)
            return {"changed": False, "rebooted": False, "reasons": why, "questions": questions, "findings": [pending]}
        result = {"changed": decision.reboot, "rebooted": False, "reasons": why}
        if decision.reboot and self._task.check_mode:
            result["diff"] = {"before": "\n".join([*why, ""]), "after": "rebooted\n"}
            # The change plan needs to know which hosts reboot one at a time, after the others.
            result |= {"is_alone": is_surveyed, **plan_items.result(Item("reboot", reason=reason) for reason in why)}
        elif decision.reboot:
            if self._claim(run, task_vars, run.setting("reboot_timeout")).boot_id != node.boot_id:
                raise AnsibleActionFail("Someone else has rebooted the node meanwhile. Run this again.")
            result.update(Reboot.run(self, tmp, task_vars))
            if not result.get("failed"):
                return {**result, "findings": self._check_after_reboot(node, run, task_vars)}
            waited = f"The node did not return from its reboot within {run.setting('reboot_timeout')} s."
            result["msg"] = f"{waited} {result.get('msg')}" if result.get("rebooted") else result.get("msg")
        return {**result, "findings": decision.findings}

    def _decide(self, run: RunState, is_surveyed: bool, task_vars: Any) -> tuple[Node, reboot.Decision]:
        """An upgrade waits for work that has started since the drain. Otherwise it would have to roll back."""
        may_wait = run.mode.is_drained and not is_surveyed and not run.check_mode
        deadline = time.monotonic() + (run.setting("drain_timeout") if may_wait else 0)
        printed = ""
        while True:
            node = self.probe(task_vars)
            # An upgrade has drained the node already, perhaps through a scheduler that the node cannot reach itself.
            if reboot.reasons(node, run) and not run.mode.is_drained:
                node = self.probe(task_vars, schedulers=True)
            dependents = fleet.by_reboot(node, task_vars) if is_surveyed else None
            decision = reboot.decide(node, run, reboot.consent(run, self.is_controller(node), dependents))
            if not decision.hurt or decision.hurt.kinds & _LASTING or time.monotonic() >= deadline:
                return node, decision
            if printed != str(decision.hurt):
                printed = str(decision.hurt)
                Display().display(harmless(f"{task_vars['inventory_hostname']} waits to reboot, because {printed}."))
            time.sleep(_POLL_S)

    def _claim(self, run: RunState, task_vars: Any, reboot_timeout_s: int = 0) -> Node:
        call = functools.partial(self.read, "node_claim", task_vars)
        result = claims.take(call, run.setting("upgrade_take_over"), reboot_timeout=reboot_timeout_s)
        if result["rival"]:
            refusal = claims.refusal(result["rival"])
            raise AnsibleActionFail(f"{refusal['found']}. {refusal['remedy']}")
        return load(result["node"])

    def _check_after_reboot(self, before: Node, run: RunState, task_vars: dict[str, Any]) -> list[Finding]:
        """A reboot that did not help is noted on the node, or every later run would reboot it again."""
        node = self._claim(run, task_vars)
        if node.boot_id in ("", before.boot_id):
            raise AnsibleActionFail("The node was told to reboot, and has not: it still has the same boot id.")
        why = reboot.reasons(node, run)
        for reason in why:
            note = {"path": driver.REBOOT_DID_NOT_HELP_FILE, "line": reason.line(), "create": True, "mode": "0644"}
            self._execute_module(module_name="ansible.builtin.lineinfile", module_args=note, task_vars=task_vars)
        return [reboot_did_not_help(why)] if why else []
