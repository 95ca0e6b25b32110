"""What earlier tasks of a run have left in a host's variables.

The `gpufleet` role registers its plan as `_gpufleet_plan`, and each declared step its result as `_NAME_outcome`.
No other variable is collected, so a user's own is never taken for a result.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, cast

from ...module_utils._core.findings import PENDING, Finding, is_raised
from ...module_utils._node.node import Node
from .._components import registry
from .._components.model import Stage
from .._core import inventory, node
from .._core.modes import VARIABLE, Mode
from .._stack.choice import Stack

PLAN = "_gpufleet_plan"
#: The result of `converged_steps`.
CONVERGED = "_gpufleet_converged"
_SKIPPED = {"changed": False, "skipped": True}
_ROLE_OF_STEP = {name: registry.role_of(name) for name, step in registry.STEPS.items() if step.stage is Stage.CONVERGE}


@dataclass(frozen=True)
class RunState:
    variables: Mapping[str, Any]
    check_mode: bool = False
    #: For another host's variables, which lack those of the play.
    given_mode: Mode | None = None
    #: Findings that are of the run as a whole, and of none of its steps.
    added: Sequence[Finding] = ()

    @property
    def mode(self) -> Mode:
        return self.given_mode or Mode(self.variables.get(VARIABLE, Mode.ROLE))

    @property
    def plan(self) -> Mapping[str, Any]:
        return self.variables.get(PLAN) or {}

    @property
    def stack(self) -> Stack:
        stack: Stack = node.build(Stack, self.plan["stack"])
        return stack

    @property
    def node(self) -> Node:
        """As it was when the run began."""
        return node.load(self.plan["node"])

    @property
    def is_client(self) -> bool:
        """Known from the inventory even for a host that did not answer."""
        return bool(self.plan.get("is_client", inventory.is_client(self.variables.get("group_names", ()))))

    @property
    def roles_off(self) -> Sequence[str]:
        return self.plan.get("roles_off") or ()

    def setting(self, name: str) -> Any:
        """None too for a node that has no plan."""
        return self.plan.get("settings", {}).get(name)

    def outcomes(self) -> dict[str, Mapping[str, Any]]:
        """By step, of those that Ansible has come to."""
        return {step: result for step in registry.STEPS if (result := self.outcome(step))}

    @property
    def has_stopped(self) -> bool:
        """Such a host may still be in the play, waiting for the summary."""
        return any(item.get("failed") or item.get("unreachable") for item in (self.plan, *self.outcomes().values()))

    def findings(self) -> list[Finding]:
        """Without repeats: several tasks may warn of one repository."""
        found: dict[str, Finding] = {}
        for step, outcome in self.outcomes().items():
            for item in outcome.get("findings") or ():
                found.setdefault(repr(item), cast("Finding", {**item, "step": step}) if is_raised(item) else item)
        return [*found.values(), *self.added]

    def would_change(self, *tasks: str) -> bool:
        """Whether check mode found work for one of the tasks, which a real run would have done by now."""
        return self.check_mode and self.has_changed(*tasks)

    def has_changed(self, *tasks: str) -> bool:
        return any(self.outcome(task).get("changed") for task in tasks)

    def has_run(self, task: str) -> bool:
        return "findings" in self.outcome(task)

    def is_pending(self, *tasks: str) -> bool:
        """Whether one of the tasks has left work pending."""
        return any(item["check"] == PENDING for task in tasks for item in self.outcome(task).get("findings") or ())

    def outstanding(self, *tasks: str) -> bool:
        return self.is_pending(*tasks) or self.would_change(*tasks)

    @property
    def is_unchanged_since_preflight(self) -> bool:
        """Whether site.yml has so far changed nothing. Not in an upgrade, where a drain may have taken days."""
        results = [self.variables.get(CONVERGED, {}), *self.outcomes().values()]
        return self.mode is Mode.SITE and not any(item.get("changed") or item.get("reboot_reasons") for item in results)

    def kept(self, request: Mapping[str, Any]) -> Mapping[str, str] | None:
        """The packages of a set that preflight has found installed, pinned and held. None if it must be read again."""
        members: Mapping[str, str] | None = self.outcome("preflight").get("kept", {}).get(request.get("name"))
        if members is None or not self.is_unchanged_since_preflight:
            return None
        planned = self.plan["sets"].get(request["name"], {})
        return members if all(request.get(key) == planned.get(key) for key in ("packages", "rules", "state")) else None

    def outcome(self, step: str) -> Mapping[str, Any]:
        """Empty if Ansible has not come to it. A step that is not declared is an error."""
        if result := self.variables.get(variable_of(step)):
            return cast("Mapping[str, Any]", result)
        # A role that is off is not even loaded, which is the same as if each of its tasks had been skipped.
        return _SKIPPED if _ROLE_OF_STEP.get(step) in self.roles_off else {}

    def cured_checks(self, for_other_nodes: bool = False) -> set[str]:
        """The checks that the outstanding work would make pass."""
        checks: set[str] = set()
        for name, step in registry.STEPS.items():
            if self.outstanding(name) and (step.cures_other_nodes or not for_other_nodes):
                checks.update(step.cures)
                for key, more in step.cures_if.items():
                    checks.update(more if self.outcome(name).get(key) or self.would_change(name) else ())
        return checks


def variable_of(step: str) -> str:
    return f"_{registry.STEPS[step].name}_outcome"


def hosts_going_on(task_vars: Mapping[str, Any]) -> list[str]:
    """The hosts of the play that no error has stopped."""
    read = task_vars["hostvars"].raw_get
    return [str(host) for host in task_vars["ansible_play_hosts"] if not RunState(read(host)).has_stopped]
