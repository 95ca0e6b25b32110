# Copyright: The gpufleet.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Prints a rollout's plan, starts each batch or stops the rollout, and prints the summary."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from datetime import date
from typing import Any

from ansible.errors import AnsibleActionFail

from ..module_utils._core.errors import GpufleetError
from ..module_utils._core.findings import PENDING, is_bad
from ..plugin_utils._actions.planning import PlanningAction
from ..plugin_utils._change_plan import making
from ..plugin_utils._components.upgrade import count
from ..plugin_utils._core.host_list import host_list
from ..plugin_utils._guard import owners
from ..plugin_utils._report import publishing
from ..plugin_utils._report.display import show
from ..plugin_utils._report.summary import Fleet
from ..plugin_utils._rollout import maintenance, node_plan, order, progress, results
from ..plugin_utils._rollout.progress import Progress, Result

_OPTIONS = {
    "step": {"type": "str", "choices": ["plan", "batch", "summary"], "required": True},
    "batch": {"type": "list", "elements": "str"},
}
_NO_CANARY = (
    "No node is healthy enough to be the canary, so they go one at a time, and the first failure stops the rollout. "
    "To go in batches, repair one node, or waive its findings."
)
_ROLES_RUN_TOO = "The roles of site.yml also run on each drained node. --check --diff shows what they would change."
_INDENT = "\n" + " " * 8


def _paragraphs(texts: Mapping[str, Sequence[str]]) -> list[str]:
    """Hosts with the same lines share a paragraph."""
    hosts: dict[tuple[str, ...], list[str]] = {}
    for host, lines in texts.items():
        hosts.setdefault(tuple(lines), []).append(host)
    return [f"{host_list(names)}: " + "\n".join(lines).replace("\n", _INDENT) for lines, names in hosts.items()]


class ActionModule(PlanningAction):
    def run(self, tmp: None = None, task_vars: Any = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        arguments = self.validate_argument_spec(_OPTIONS)[1]
        if not self._task.get_play().strategy.endswith(("linear", "debug")):
            raise AnsibleActionFail("Set `strategy: linear` on the play, so that each batch waits for the last one.")
        self._variables, self._runs = task_vars, self.runs(task_vars)
        kinds = self.typed(["_upgrade_kinds"], task_vars)["_upgrade_kinds"]
        self._is_rollback, self._is_maintenance = not kinds, maintenance.KIND in kinds
        self._playbook = "maintain" if self._is_maintenance else "upgrade" if kinds else "rollback"
        self._managers = task_vars["groups"].get("subnet_managers", ())
        present = set(task_vars["ansible_play_hosts"])
        self._states = {host: progress.of(run, host in present, self._is_rollback) for host, run in self._runs.items()}
        if arguments["step"] == "plan":
            return self._plan_or_refuse()
        rollout = task_vars["_upgrade_rollout"]
        planned = order.Order(**rollout["order"])
        stop = progress.reason_to_stop(self._states, planned.must_pass, rollout["max_failures"])
        stop = stop or order.reason_to_distrust_canary(planned, self._runs, self._states, date.today())
        if arguments["step"] == "summary":
            return self._dry_run_summary(planned, stop) if rollout["is_dry_run"] else self._summary(stop)
        batch = [host for host in arguments["batch"] if host in present]
        if not batch or stop or progress.reason_to_skip(batch, self._states, self._managers):
            return {"changed": False, "hosts": []}
        self._states |= dict.fromkeys(batch, Progress(Result.IN_PROGRESS))
        self.publish_ahead(task_vars, functools.partial(self._publish, self._fleet()))
        show({}, ["", f"Next: {host_list(batch)}"])
        return {"changed": False, "hosts": batch}

    def _plan_or_refuse(self) -> dict[str, Any]:
        found = results.blockers(self._runs, date.today())
        cause = found.refusal()
        if not cause:
            try:
                return self._plan(found)
            except GpufleetError as error:
                cause = str(error)
        fleet = self._fleet()
        reported = self._report(fleet, fleet.shown(), [fleet.tally()])
        if self.has_plan(self._playbook):
            scope = self.scope(self._variables, self._playbook)
            reported |= self.present_plan(self._variables, making.refused(scope, found, self._runs, cause))
        return {"failed": True, "msg": f"{cause} No node was changed. {reported.get('msg', '')}".strip()}

    def _plan(self, found: Fleet) -> dict[str, Any]:
        runs, states = self._runs, self._states
        plans, changing = {host: node_plan.of(run) for host, run in runs.items()}, node_plan.hosts_to_change(runs)
        setting = next(runs[host] for host, plan in plans.items() if "operation" in plan).setting
        if self._is_rollback:
            node_plan.refuse_older_upgrades(runs)
        if self._is_maintenance:
            node_plan.refuse_needless_maintenance(runs)
        planned = order.make(runs, setting("upgrade_batch_size"), setting("upgrade_canary"), self._is_rollback)
        failed = [host for host, state in states.items() if state.has_failed]
        max_failures = count(setting("upgrade_max_failures"), len(changing) + len(failed))
        texts = {host: plan.get("lines", ["unreachable"]) for host, plan in plans.items()}
        for host, state in states.items():
            if state.result is Result.LEFT_OUT:
                texts[host] = [f"left out: {state.details[0]}", *state.details[1:]]
        lines = _paragraphs(texts)
        if changing:
            lines.append(f"Order: {planned}.")
            lines.append(_NO_CANARY if planned.is_one_by_one else f"Failures allowed after the canary: {max_failures}.")
            if stop := progress.reason_to_stop(states, planned.must_pass, max_failures):
                lines.append(f"The rollout will not start: {stop}.")
            elif not self._task.check_mode and not self._is_rollback:
                lines.append(_ROLES_RUN_TOO)
        show({host: [*items, *plans[host].get("faults", ())] for host, items in found.shown().items()}, lines)
        return {
            # In a real run, the nodes' own tasks report the changes.
            "changed": self._task.check_mode and bool(changing),
            # Unlike ansible_check_mode, this is also true in a play that has check_mode set.
            "is_dry_run": self._task.check_mode,
            "order": asdict(planned),
            "max_failures": max_failures,
            "run": owners.this_run(maintenance.KIND if self._is_maintenance else self._playbook),
        }

    def _dry_run_summary(self, planned: order.Order, stop: str | None) -> dict[str, Any]:
        """Faults that a node already has were printed with the plan, and do not fail the dry run."""
        fleet, runs = self._fleet(), self._runs
        # Not the whole finding: the verdict gives one that follows from another the remedy of its cause.
        known = {
            (host, item["check"], item["subject"])
            for host in runs
            for item in node_plan.of(runs[host]).get("faults", ())
        }
        errors = {
            host: [item for item in items if is_bad(item) and (host, item["check"], item["subject"]) not in known]
            for host, items in fleet.shown().items()
        }
        failing = [host for host, state in self._states.items() if state.result is Result.LEFT_OUT or errors[host]]
        reported = self._report(fleet, errors, [fleet.tally()])
        plan = making.of_rollout(self.scope(self._variables, self._playbook), fleet, runs, planned, stop)
        return {**reported, **self.present_plan(self._variables, plan), "failing": failing}

    def _summary(self, stop: str | None) -> dict[str, Any]:
        fleet, states = self._fleet(), self._states
        waiting = [host for host, state in states.items() if state.result is Result.NOT_STARTED]
        stopped = set(waiting) if stop else set()
        texts = {host: [state.result.value, *state.details] for host, state in states.items()}
        for host in waiting:
            if not stop and (reason := progress.reason_to_skip([host], states, self._managers)):
                texts[host].append(reason)
        # The gate accepted these, since they were there before or are no part of the stack.
        remaining = {
            host: [item for item in items if is_bad(item) or item["check"] == PENDING]
            for host, items in fleet.shown().items()
            if states[host].has_succeeded
        }
        lines = _paragraphs(texts)
        if stopped:
            lines.append(f"The rollout has stopped: {stop}.")
        if sick := [host for host in fleet.failing() if host in remaining]:
            lines.append(f"The findings above fail {host_list(sick)}, but were no reason to keep a node drained.")
        unfinished = [host for host, state in states.items() if not state.has_succeeded and host not in stopped]
        reported = self._report(fleet, remaining, [*lines, progress.tally(states)])
        return {**reported, "failing": [*unfinished, *sick], "has_ended": not unfinished and not stopped}

    def _fleet(self) -> Fleet:
        stored = self.stored_report(self._variables, self._playbook, self._runs)
        return results.fleet(self._runs, self._states, date.today(), stored)

    def _report(self, fleet: Fleet, findings: Mapping[str, Sequence[Any]], lines: Sequence[str]) -> dict[str, Any]:
        return self.conclude(self._variables, functools.partial(self._publish, fleet), findings, lines)

    def _publish(self, fleet: Fleet, to: publishing.Destination) -> publishing.Published:
        runs = {host: results.current(run, self._states[host]) for host, run in self._runs.items()}
        # A dry run's report holds only the plan, and keeps no result from the report before it.
        untouched = () if self._task.check_mode else results.untouched(self._runs, self._states)
        return publishing.publish(to, fleet, runs, self._playbook, self._variables["groups"], untouched)
