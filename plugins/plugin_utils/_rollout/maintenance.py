"""What maintenance asks of one node, and whether an earlier run has done that already."""

from __future__ import annotations

import hashlib
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ...module_utils._core import clock
from ...module_utils._core.findings import Finding, finding
from ...module_utils._journal import maintenance as record
from .._core.refusal import refusal
from .._run.run_state import RunState
from . import site_tasks

#: Among a rollout's kinds, and the purpose of its claim.
KIND = "maintenance"
#: After this long, a maintenance that was never finished no longer spares the nodes that it had done.
CARRY_ON_DAYS = 7


@dataclass
class Work:
    #: The digest of what the operator asked for.
    request: str
    #: The digest of the selected hosts.
    selection: str
    #: The path of the site's task file, or empty.
    tasks: str
    #: Whether a reboot is asked for, unless the tasks set maintenance_reboot.
    reboots: bool
    #: Whether pinned packages move too. They are then downloaded, recorded and rolled back as in an upgrade.
    moves_packages: bool = False


def asked_of(run: RunState, extra_variables: Mapping[str, Any]) -> Work:
    tasks, chosen = run.setting("maintenance_tasks") or "", run.setting("maintenance_reboot")
    reboots = not tasks if chosen is None else bool(chosen)
    selection = hashlib.sha256("\n".join(sorted(run.variables["ansible_play_hosts_all"])).encode()).hexdigest()
    return Work(site_tasks.digest(tasks, reboots, extra_variables), selection, tasks, reboots)


def slips(run: RunState, typed_tasks: Any) -> list[Finding]:
    """Mistakes that would turn the maintenance into a reboot of every node. `typed_tasks` is maintenance_tasks."""
    found = [
        refusal(item["subject"], item["expected"], item["found"], item["remedy"])
        for item in run.plan["findings"]
        if item["check"] == "settings" and item["subject"].lower().startswith("maint")
    ]
    if isinstance(typed_tasks, str) and not typed_tasks.strip():
        remedy = "Name the file. For a reboot with no tasks, leave the setting out."
        found.append(refusal("maintenance_tasks", "a file with a list of tasks", "it is empty", remedy))
    return found


def was_done(run: RunState, work: Work) -> bool:
    """Whether the node has passed this same maintenance, in a rollout that has not ended."""
    last = run.node.upgrade.maintenance
    is_recent = last.since > clock.at(time.time() - CARRY_ON_DAYS * 86400)
    is_same = (last.phase, last.request) == (record.DONE, work.request)
    return is_same and is_recent and not run.setting("maintenance_repeat")


def is_past_tasks(run: RunState, work: Work) -> bool:
    """Whether an interrupted run has left nothing of the site's tasks to do."""
    last = run.node.upgrade.maintenance
    return (last.phase, last.request, last.unfinished_tasks) == (record.BEGUN, work.request, "")


def forgotten_tasks(run: RunState, work: Work) -> list[Finding]:
    """Without its task file, the command would reboot a node whose firmware may be half written."""
    last = run.node.upgrade.maintenance
    if last.phase not in record.OPEN or not last.unfinished_tasks or work.tasks:
        return []
    found = f"{last.unfinished_tasks} has begun on this node and has not ended, and maintenance_tasks is not set"
    remedy = "Set it again. To give those tasks up, name a file with the tasks that put the node right."
    return [finding(KIND, "fail", "unfinished tasks", "", found, remedy)]
