"""verify.yml and fabric.yml without Ansible's executor: their action plugins in order, and then the verdict."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable, Sequence
from datetime import date
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

import yaml

from ansible_collections.gpufleet.cluster.plugins.action import (
    fabric_round,
    fabric_schedule,
    fabric_verdict,
    health_findings,
)
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._core import node as node_facts
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._core.modes import VARIABLE, Mode
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._report import verdict
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._run.run_state import PLAN, RunState, variable_of
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._steps import plan
from tests.gallery import wires
from tests.gallery.host import Host
from tests.gallery.model import Node

#: By node, all that its report would hold.
Report = dict[str, list[dict[str, Any]]]
Variables = dict[str, Any]

_TODAY = date(2026, 12, 25)
_FORKS = 5
_FABRIC = yaml.safe_load((Path(__file__).parents[2] / "roles/fabric/tasks/test.yml").read_text())
(_STAGES,) = (task["loop"] for task in _FABRIC if "loop" in task)
_NO_PATH = "ib_write_bw failed with status 1: Completion with error at client; Failed status 12: wr_id 0 syndrom 0x81"


class _Hostvars(dict[str, Variables]):
    raw_get = dict.get


def _act(plugin: ModuleType, variables: Variables, read: Callable[..., Any] | None = None, **arguments: Any) -> Any:
    """`read` answers for the modules that it calls."""
    task = SimpleNamespace(args=arguments, check_mode=False, async_val=0, action="", resolved_action="")
    connection = SimpleNamespace(_shell=SimpleNamespace(tmpdir="unused"))
    action = plugin.ActionModule(task, connection, None, None, None, None)
    action.read, action.destination = read, lambda _variables: None
    action.validate_argument_spec = lambda _options: (None, arguments)
    return action.run(task_vars=variables)


class Site:
    """One cluster's folders. A node is not read again in a state that it has lately been in."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._hosts: dict[int, Host] = {}
        self._plans: dict[object, Variables] = {}
        self._health = functools.lru_cache(16)(self._read_health)
        self._survey = functools.lru_cache(16)(lambda node: self._run(node, "rdma_info"))

    def _run(self, node: Node, module: str, /, **arguments: Any) -> dict[str, Any]:
        if node.number not in self._hosts:
            os.mkdir(root := f"{self._folder}/{node.name}")
            self._hosts[node.number] = Host(root)
        return self._hosts[node.number].run(node, module, **arguments)

    def _start(self, node: Node, profile: str | None, mode: Mode) -> Variables:
        # A plan rests on what is on the bus, and on no cable or link.
        key = node.number, tuple(node.bus), node.fallen, profile, mode
        if key not in self._plans:
            facts = self._run(node, "node_info")["node"]
            # The active checks need a GPU.
            settings = {"verify_active": False, **({"gpufleet_hardware": profile} if profile else {})}
            purpose = plan.Purpose(role="fabric" if mode is Mode.FABRIC else None)
            place = plan.Place(frozenset(["gpu_nodes"]))
            self._plans[key] = plan.make(settings, node_facts.load(facts), _TODAY, place, None, purpose)
        return {PLAN: self._plans[key], VARIABLE: mode.value, "inventory_hostname": node.name}

    def _read_health(self, node: Node, profile: str | None) -> Variables:
        own = self._start(node, profile, Mode.VERIFY)

        def read(module: str, _variables: Variables, **arguments: Any) -> dict[str, Any]:
            return self._run(node, module, **arguments)

        return own | {variable_of("verify_health"): _act(health_findings, own | _play({node.name: own}), read)}

    def verify(self, nodes: Sequence[Node], profile: str | None) -> Report:
        return _report({node.name: self._health(node, profile) for node in nodes})

    def verified_runs(self, nodes: Sequence[Node], profile: str | None) -> dict[str, RunState]:
        return {node.name: RunState(self._health(node, profile)) for node in nodes}

    def fabric(self, nodes: Sequence[Node], profile: str | None) -> tuple[Report, list[dict[str, Any]]]:
        """The report, and every test that was run."""
        hosts = {node.name: self._start(node, profile, Mode.FABRIC) for node in nodes}
        play = _play(hosts)
        for node in nodes:
            hosts[node.name][variable_of("fabric_ports")] = self._survey(node)
        for stage in _STAGES:
            schedule = _act(fabric_schedule, play, stage=stage)
            for own in hosts.values():
                own[variable_of("fabric_schedule")] = schedule
            if not schedule["rounds"]:
                # The later stages would have the same evidence.
                break
            for number in range(len(schedule["rounds"])):
                _round(nodes, play, number)
        judged = _act(fabric_verdict, play)
        for name, own in hosts.items():
            own[variable_of("fabric_verdict")] = judged
            own[variable_of("fabric_findings")] = {"findings": judged["by_host"].get(name, [])}
        return _report(hosts), judged["tests"]


def _play(hosts: dict[str, Variables]) -> Variables:
    names = {"ansible_play_hosts": list(hosts), "ansible_play_hosts_all": list(hosts)}
    return {"hostvars": _Hostvars(hosts), "groups": {}, "ansible_forks": _FORKS, **names}


def _report(hosts: dict[str, Variables]) -> Report:
    fleet = verdict.decide({name: RunState(own) for name, own in hosts.items()}, set(hosts), _TODAY)
    return {node["name"]: [dict(item) for item in node["findings"]] for node in fleet.nodes}


def _round(nodes: Sequence[Node], play: Variables, number: int) -> None:
    """Each node's task runs twice: to learn what all of them start at once, and to be given the outcome."""
    hosts = play["hostvars"]
    started: dict[str, list[dict[str, Any]]] = {node.name: [] for node in nodes}

    def note(_module: str, variables: Variables, sides: list[dict[str, Any]], **_options: object) -> Variables:
        started[variables["inventory_hostname"]] = sides
        return {"busy": None, "outcomes": [{}] * len(sides)}

    def answer(_module: str, variables: Variables, **_options: object) -> Variables:
        return {"busy": None, "outcomes": outcomes[variables["inventory_hostname"]]}

    for own in hosts.values():
        _act(fabric_round, own | play, note, round=number)
    outcomes = _measure(nodes, started)
    for own in hosts.values():
        own[variable_of("fabric_round")] = _act(fabric_round, own | play, answer, round=number)


def _measure(nodes: Sequence[Node], started: dict[str, list[dict[str, Any]]]) -> dict[str, list[Variables]]:
    """A client meets the server that listens at its peer's address and TCP port, as ib_write_bw's does."""
    sides = [(node, side) for node in nodes for side in started[node.name]]
    assert not any(side["bidirectional"] or side.get("gpu") for _node, side in sides), "the wires do not model these"
    servers = {
        (node.management_address, side["tcp_port"]): wires.End(node, node.devices[side["device"]])
        for node, side in sides
        if side["role"] == "server"
    }
    clients = {
        (side["peer"], side["tcp_port"]): wires.End(node, node.devices[side["device"]])
        for node, side in sides
        if side["role"] == "client"
    }
    assert servers.keys() == clients.keys() and 2 * len(clients) == len(sides), "an end has no partner"
    rates = dict(zip(clients, wires.carry([(clients[key], servers[key]) for key in clients]), strict=True))

    def outcome(side: dict[str, Any]) -> Variables:
        gbps = rates[side["peer"], side["tcp_port"]]
        return {"average_gbps": gbps, "error": None if gbps else _NO_PATH}

    return {name: list(map(outcome, own)) for name, own in started.items()}
