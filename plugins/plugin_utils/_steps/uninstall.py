"""The controller's part of an uninstall: which nodes it refuses, the order of the rest, and who depends on them."""

from __future__ import annotations

from dataclasses import asdict
from typing import Any

from ...module_utils._core.findings import Finding, is_bad
from ...module_utils._guard.model import Answer
from ...module_utils._probes import services
from .._components import health_watch
from .._core.values import NONE
from .._guard import fleet, owners
from .._run.run_state import RunState, hosts_going_on


def refusals(run: RunState) -> list[Finding]:
    """The records that an uninstall removes are all that could finish an upgrade, or undo it."""
    found = [item for item in run.plan["findings"] if is_bad(item)]
    found += owners.blockers(run.node.upgrade, bool(run.setting("upgrade_take_over")))
    for item in owners.unfinished(run.node.upgrade):
        found.append({**item, "status": "fail"})
    return found


def place_in_the_order(run: RunState) -> dict[str, Any]:
    """Clients go before their subnet managers, and those before their NFS servers, whose shares they may mount."""
    node, turn = run.node, "with_the_others"
    if run.setting("uninstall_packages") and services.NFS_SERVER in node.shared_services:
        turn = "as_nfs_server"
    elif run.setting("uninstall_packages") and node.runs_subnet_manager:
        turn = "as_subnet_manager"
    return {"turn": turn, "questions": {**fleet.questions(node, run.variables), "standby_suffices": False}}


def arguments(run: RunState, is_surveyed: bool) -> dict[str, Any]:
    """For `node_uninstall`."""
    settings = run.plan["settings"]
    home = settings["spark_gpu_home"]
    is_depended_on = is_surveyed and run.outcome("uninstall_survey")["turn"] != "with_the_others"
    return {
        "packages": settings["uninstall_packages"],
        "ignored_work": settings["gpufleet_ignored_work"],
        "work_elsewhere": list(map(asdict, _dependents(run).reasons)) if is_depended_on else [],
        "access": health_watch.scheduler_access(settings),
        "lock_timeout": settings["gpufleet_dpkg_lock_timeout"],
        "spark_conf_dir": settings["spark_gpu_conf_dir"] or (home and f"{home}/conf"),
        "module_dir": None if settings["cuda_module_dir"] == NONE else settings["cuda_module_dir"],
    }


def _dependents(run: RunState) -> Answer:
    variables = run.variables
    others = {host: RunState(variables["hostvars"].raw_get(host)) for host in hosts_going_on(variables)}
    # One that has not had its turn is taken to follow. In check mode none has gone.
    leaving = [
        host
        for host, other in others.items()
        if other.setting("uninstall_packages") and other.outcome("uninstall_removal").get("is_done", True)
    ]
    gone = [host for host in leaving if others[host].outcome("uninstall_removal")]
    return fleet.by_retirement(run.node, variables, leaving, gone)


def is_done(run: RunState) -> bool:
    return bool(run.outcome("uninstall_removal").get("is_done"))


def line(run: RunState) -> str:
    """For the summary."""
    if not is_done(run) or run.check_mode:
        return ""
    if run.setting("uninstall_packages"):
        return "uninstalled, with the packages that the collection had installed"
    return "uninstalled; its packages, its mounts and the files that they need stay"
