"""Who on other nodes depends on a host. A node that the run cannot see counts as busy."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from typing import Any

from ...module_utils._guard.model import Act, Answer, Kind, Reason, reasons_against
from ...module_utils._nfs.paths import is_within
from ...module_utils._node.node import Node
from ...module_utils._probes import services
from .._core import inventory
from .._core.host_list import host_list
from .._run.run_state import RunState, hosts_going_on

#: Where the role `reboot`'s survey registers what the other nodes have just answered.
SURVEY = "_reboot_survey"
MANAGERS = "subnet_managers"
SERVICE_GROUPS = {
    "nfs_servers": services.NFS_SERVER,
    "slurm_controller": services.SLURM_CONTROLLER,
    "kube_control_plane": services.CONTROL_PLANE,
}
_MANAGER = "a subnet manager"
#: A login node is never without these. Its users' programs do need the shares, but not the fabric.
_HARMLESS_ON_CLIENTS = {Act.WITHDRAW: ("login",), Act.STOP_FABRIC: ("login", "user_process")}

Variables = Mapping[str, Any]
#: By host, its `work` as the node reported it. None for a host that did not.
Readings = Mapping[str, Iterable[Mapping[str, Any]] | None]


def questions_for(act: Act, variables: Variables) -> dict[str, Any]:
    """For the survey before an export or a subnet manager is taken away. Only an upgrade asks beyond its own nodes."""
    hosts = _affected(act, variables)
    if not RunState(variables).mode.is_drained:
        present = set(hosts_going_on(variables))
        hosts = [host for host in hosts if host in present]
    return {"hosts": hosts, "standby_suffices": False}


def by_survey(act: Act, variables: Variables, is_surveyed: bool = True) -> Answer:
    """The work on every GPU node and every host of the play. Until they have been asked, they all count as busy."""
    answers = _survey(variables) if is_surveyed else {}
    return _disruption(act, {host: answers.get(host, {}).get("work") for host in _affected(act, variables)}, variables)


def services_of(node: Node, groups: Collection[str]) -> set[str]:
    """A host that has any is rebooted alone."""
    named = {service for group, service in SERVICE_GROUPS.items() if group in groups}
    is_manager = MANAGERS in groups or node.runs_subnet_manager
    return {*named, *node.shared_services, *([_MANAGER] if is_manager else ())}


def questions(node: Node, variables: Variables) -> dict[str, Any]:
    """For the survey before a reboot: the `hosts` to ask, and whether one that runs OpenSM is answer enough."""
    exports = services.NFS_SERVER in node.shared_services
    managers = _other_managers(variables) if node.runs_subnet_manager else []
    clients = _dependents(node, variables) if exports or node.runs_subnet_manager else []
    return {"hosts": list(dict.fromkeys([*managers, *clients])), "standby_suffices": not exports}


def by_reboot(node: Node, variables: Variables, needs_standby: bool = False, emptied: Collection[str] = ()) -> Answer:
    """After the survey. It goes by what the node serves now: before its first run, nobody depends on it.

    With `needs_standby`, the last running manager of several is spared even on an idle cluster.
    In a dry run, `emptied` are the nodes that a real one would have drained by now.
    """
    answers, managers = _survey(variables), _other_managers(variables)
    readings = {host: answers.get(host, {}).get("work") for host in _dependents(node, variables)}
    readings |= {host: [] for host in emptied if readings.get(host)}
    hurt = _disruption(Act.WITHDRAW, readings, variables) if services.NFS_SERVER in node.shared_services else Answer()
    if node.runs_subnet_manager and not any(answer.get("runs_subnet_manager") for answer in answers.values()):
        hurt += _disruption(Act.STOP_FABRIC, readings, variables)
        if needs_standby and managers:
            hurt += Answer((Reason("last_manager", host_list(managers)),))
    return hurt


def by_retirement(node: Node, variables: Variables, leaving: Collection[str], gone: Collection[str]) -> Answer:
    """After the survey, for a host that stops serving for good. That hurts an idle node too, unless it is `leaving`.

    `gone` have had their turn. In a dry run they still answer as if they had not.
    """
    answers = _survey(variables)
    readings = {host: answers.get(host, {}).get("work") for host in _dependents(node, variables)}
    staying = {host: answer for host, answer in answers.items() if host not in leaving}
    hurt = Answer()
    if services.NFS_SERVER in node.shared_services:
        hurt += _disruption(Act.WITHDRAW, readings, variables)
        users = [host for host, answer in staying.items() if _mounts_from(node, answer)]
        hurt += Answer((Reason("nfs_mount", host_list(users)),) if users else ())
    standbys = [host for host, answer in answers.items() if answer.get("runs_subnet_manager") and host not in gone]
    if node.runs_subnet_manager and not standbys:
        hurt += _disruption(Act.STOP_FABRIC, readings, variables)
        users = [host for host, answer in staying.items() if answer.get("has_infiniband")]
        hurt += Answer((Reason("fabric_member", host_list(users)),) if users else ())
    return hurt


def holders_of_files(node: Node) -> Answer:
    """The NFS clients that the server itself sees, which need not be in the inventory."""
    return Answer(tuple(node.work)).only({"nfs_client"})


def lost_peers(node: Node, variables: Variables) -> Answer:
    """The hosts that share a service with this one and that the run has lost, perhaps in their own reboot."""
    shared = services_of(node, variables.get("group_names", ())) - {services.NFS_SERVER}
    if not shared:
        return Answer()
    groups = {**SERVICE_GROUPS, MANAGERS: _MANAGER}
    found = []
    # The node itself has a failed step when it is rebooted to undo an upgrade.
    present = {*hosts_going_on(variables), variables.get("inventory_hostname")}
    for host in sorted(set(variables["ansible_play_hosts_all"]) - present):
        run = RunState(variables["hostvars"].raw_get(host))
        member_of = [group for group in groups if host in variables["groups"].get(group, ())]
        theirs = services_of(run.node, member_of) if "node" in run.plan else {groups[group] for group in member_of}
        found += [Reason("lost_peer", f"{host} ({service})") for service in sorted(shared & theirs)[:1]]
    return Answer(tuple(found))


def _mounts_from(node: Node, answer: Mapping[str, Any]) -> bool:
    """By folder alone, since a server has many names and addresses."""
    return any(is_within(folder, path) for folder in answer.get("nfs_folders", ()) for path in node.features.exported)


def _survey(variables: Variables) -> dict[str, Mapping[str, Any]]:
    results = (variables.get(SURVEY) or {}).get("results", ())
    return {str(result[result["ansible_loop_var"]]): result for result in results}


def _affected(act: Act, variables: Variables) -> list[str]:
    """A manager looks for its own host's jobs by itself, and a drained host has none."""
    groups = variables["groups"]
    mounting = inventory.clients(groups) if act is Act.WITHDRAW else []
    hosts = dict.fromkeys(map(str, [*groups.get("gpu_nodes", ()), *mounting, *variables["ansible_play_hosts"]]))
    has_own_work = act is Act.WITHDRAW and not RunState(variables).mode.is_drained
    return [host for host in hosts if has_own_work or host != variables["inventory_hostname"]]


def _dependents(node: Node, variables: Variables) -> list[str]:
    groups = variables["groups"]
    mounting = inventory.clients(groups) if services.NFS_SERVER in node.shared_services else []
    return [str(host) for host in (*groups.get("gpu_nodes", ()), *mounting) if host != variables["inventory_hostname"]]


def _other_managers(variables: Variables) -> list[str]:
    others = (str(host) for host in variables["groups"].get(MANAGERS, ()) if host != variables["inventory_hostname"])
    return [host for host in others if variables["hostvars"][host].get("opensm_state") != "absent"]


def _disruption(act: Act, readings: Readings, variables: Variables) -> Answer:
    """One reason of each kind is enough to decide by, and keeps the answer small on a large cluster."""
    first: dict[Kind, Reason] = {}
    gpu_clients = set(inventory.clients(variables["groups"]))
    for host, work in readings.items():
        # The clients of another NFS server are no concern of this one.
        harmless = ("nfs_client", *(_HARMLESS_ON_CLIENTS[act] if host in gpu_clients else ()))
        for item in (item for item in work or () if item["kind"] not in harmless):
            first.setdefault(item["kind"], Reason(item["kind"], item["who"], item["pid"], str(host)))
    unseen = [str(host) for host, work in readings.items() if work is None]
    return reasons_against(act, [*first.values(), *([Reason("unseen", host_list(unseen))] if unseen else ())])
