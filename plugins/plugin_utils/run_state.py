"""What earlier tasks of a run have left in a host's variables.

The `gpufleet` role registers its plan as `_gpufleet_plan`. Any task that may have findings registers its result under
a name that starts with `_` and ends in `_outcome`, and the summary picks it up.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ..module_utils.findings import PENDING, Finding
from ..module_utils.probes.node import Node
from . import node
from .settings import loader
from .stack.choice import Stack

PLAN = "_gpufleet_plan"


@dataclass(frozen=True)
class RunState:
    variables: Mapping[str, Any]
    check_mode: bool = False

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

    def setting(self, name: str) -> Any:
        """None too for a node that has no plan."""
        return self.plan.get("settings", {}).get(name)

    def outcomes(self) -> dict[str, Mapping[str, Any]]:
        names = [name for name in self.variables if name.startswith("_") and name.endswith("_outcome")]
        return {name: self.variables[name] for name in names if isinstance(self.variables[name], Mapping)}

    def findings(self) -> list[Finding]:
        """Without repeats: several tasks may warn of one repository."""
        found = (item for outcome in self.outcomes().values() for item in outcome.get("findings") or ())
        return list({tuple(item.values()): item for item in found}.values())

    def would_change(self, *tasks: str) -> bool:
        """Whether check mode found work for one of the tasks, which a real run would have done by now."""
        return self.check_mode and self.has_changed(*tasks)

    def has_changed(self, *tasks: str) -> bool:
        return any(self.outcome(task).get("changed") for task in tasks)

    def has_run(self, task: str) -> bool:
        return "findings" in self.outcome(task)

    def is_pending(self, *tasks: str) -> bool:
        """Whether one of the tasks has put work off."""
        return any(item["check"] == PENDING for task in tasks for item in self.outcome(task).get("findings") or ())

    def outstanding(self, *tasks: str) -> bool:
        return self.is_pending(*tasks) or self.would_change(*tasks)

    @property
    def is_as_preflight_saw(self) -> bool:
        """Whether site.yml has so far changed nothing. Not in an upgrade, where a drain may have taken days."""
        is_site = self.variables.get("_gpufleet_playbook") == "site" and "_upgrade_kinds" not in self.variables
        return is_site and not any(
            item.get("changed") or item.get("reboot_reasons") for item in self.outcomes().values()
        )

    def kept(self, request: Mapping[str, Any]) -> Mapping[str, str] | None:
        """The members of a package set that is known to be in order."""
        members: Mapping[str, str] | None = self.outcome("preflight").get("kept", {}).get(request.get("name"))
        if members is None or not self.is_as_preflight_saw:
            return None
        planned = self.plan["sets"].get(request["name"], {})
        return members if all(request.get(key) == planned.get(key) for key in ("packages", "rules", "state")) else None

    def outcome(self, task: str) -> Mapping[str, Any]:
        return self.variables.get(f"_{task}_outcome") or {}


def role_of(variable: str) -> str:
    """The role that registered it."""
    return max((role for role in loader.roles() if variable.startswith(f"_{role}_")), key=len, default=variable)
