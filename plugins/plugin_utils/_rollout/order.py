"""The order of a rollout: the canary, then the batches.

The health gate accepts faults that a node had before, so a sick canary could hide a fault of the new release.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from enum import IntEnum
from typing import Any

from ...module_utils._core.errors import GpufleetError
from ...module_utils._core.findings import Finding
from .._components.upgrade import count
from .._core.host_list import host_list
from .._run.run_state import RunState
from . import gate, node_plan
from .progress import PASSED, Progress, Result

#: The checks whose failures an upgrade repairs, by the start of their ids.
_REPAIRED = ("driver.", "fabric.version", "service", "container.", "host.holds", "nfs.mount")
#: It repairs these too, where they fail because the loaded driver is not the installed one.
_REPAIRED_WITH_DRIVER = ("gpu.smi", "fabric.registration", "cuda.init", "rdma.gpudirect")


class Health(IntEnum):
    HEALTHY = 0
    #: The node has only faults that the upgrade repairs.
    REPAIRABLE = 1
    SICK = 2


@dataclass(frozen=True)
class Order:
    batches: list[list[str]]
    canary: str | None
    #: A failure of one of these stops the rollout, whatever upgrade_max_failures allows.
    must_pass: list[str]
    #: No node is healthy enough to be the canary.
    is_one_by_one: bool = False

    def __str__(self) -> str:
        return "; ".join(
            f"{host_list(batch)} (canary)" if self.canary in batch else host_list(batch) for batch in self.batches
        )


def make(runs: Mapping[str, RunState], size: str, named: str | None, is_rollback: bool) -> Order:
    """`size` is upgrade_batch_size, and `named` is upgrade_canary."""
    canary, hosts = choose_canary(runs, named, is_rollback), node_plan.hosts_to_change(runs)
    if not canary and _canary_candidates(runs) and len(hosts) > 1 and not is_rollback:
        return Order(batches(runs, "1", None), None, hosts, is_one_by_one=True)
    groups = batches(runs, size, canary)
    first = next((host for group in groups for host in group if host in hosts), None)
    return Order(groups, canary, [host for host in hosts if host in (first, canary)])


def _health(faults: Sequence[Finding]) -> Health:
    checks = {item["check"] for item in faults}
    repaired = (*_REPAIRED, *_REPAIRED_WITH_DRIVER) if "driver.loaded" in checks else _REPAIRED
    if not checks:
        return Health.HEALTHY
    return Health.REPAIRABLE if all(check.startswith(repaired) for check in checks) else Health.SICK


def _manager_priority(run: RunState) -> int:
    """The master subnet manager has the highest, and a node that is no manager has 0."""
    return run.plan["opensm"].get("priority") or 0


def _canary_candidates(runs: Mapping[str, RunState]) -> list[str]:
    """Never a node whose upgrade was interrupted, and a host without GPUs only if no GPU node is left."""
    hosts = [host for host in node_plan.hosts_to_change(runs) if not node_plan.of(runs[host])["was_interrupted"]]
    return [host for host in hosts if runs[host].plan["is_gpu_node"]] or hosts


def choose_canary(runs: Mapping[str, RunState], named: str | None, is_rollback: bool) -> str | None:
    """None if no node is healthy enough. A rollback accepts a sick canary, since it is often the repair."""
    if named and named not in runs:
        raise GpufleetError(f"upgrade_canary is {named}, which is not among the hosts of this run.", "Correct it.")
    plans = {host: node_plan.of(runs[host]) for host in node_plan.hosts_to_change(runs)}
    health = {host: _health(plan["faults"]) for host, plan in plans.items()}
    if named and named in plans:
        if health[named] is Health.SICK and len(plans) > 1 and not is_rollback and not plans[named]["was_interrupted"]:
            checks = ", ".join(dict.fromkeys(item["check"] for item in plans[named]["faults"]))
            raise GpufleetError(
                f"upgrade_canary is {named}, which already fails {checks}, and so could hide a fault of the release.",
                "Name a healthy node, or unset it.",
            )
        return named
    # A subnet manager goes after those of a lower priority.
    lowest = min(filter(None, (_manager_priority(runs[host]) for host in plans)), default=0)
    eligible = [
        host
        for host in _canary_candidates(runs)
        if _manager_priority(runs[host]) <= lowest and (is_rollback or health[host] is not Health.SICK)
    ]

    def rank(host: str) -> tuple[int, ...]:
        plan = plans[host]
        return health[host], plan["is_service_host"], plan["warning_count"], _manager_priority(runs[host])

    return min(eligible, key=rank, default=None)


def batches(runs: Mapping[str, RunState], size: str, canary: str | None) -> list[list[str]]:
    """Nodes whose upgrade was interrupted come first, and service hosts last.

    The first node, the canary and each service host get a batch to themselves.
    """
    plans = {host: node_plan.of(runs[host]) for host in node_plan.hosts_to_change(runs)}

    def rank(host: str) -> tuple[Any, ...]:
        return (
            not plans[host]["was_interrupted"],
            host != canary,
            plans[host]["is_service_host"],
            not runs[host].plan["is_gpu_node"],
            _manager_priority(runs[host]),
        )

    released = [host for host, run in runs.items() if node_plan.of(run).get("operation") == "release"]
    hosts = sorted(plans, key=rank)
    alone = {*hosts[:1], canary, *(host for host in hosts if plans[host]["is_service_host"])}
    groups, largest = [[host] for host in hosts[:1]], max(count(size, len(hosts)), 1)
    for host in hosts[1:]:
        if len(groups[-1]) >= largest or host in alone or groups[-1][0] in alone:
            groups.append([host])
        else:
            groups[-1].append(host)
    return [released, *groups] if released else groups


def reason_to_distrust_canary(
    order: Order, runs: Mapping[str, RunState], nodes: Mapping[str, Progress], today: date
) -> str | None:
    """Some old faults show only in the CUDA test of the drained canary. No batch of several nodes may follow then."""
    upgraded = [host for host, item in nodes.items() if item.result in PASSED]
    waiting = (batch for batch in order.batches if any(nodes[host].result is Result.NOT_STARTED for host in batch))
    if order.canary not in upgraded or len(next(waiting, ())) < 2:
        return None
    if any(_health(gate.faults(runs[host], today)) is not Health.SICK for host in upgraded):
        return None
    return (
        f"the canary, {order.canary}, had a fault before the upgrade, which could hide a new one. "
        "Run the same command again, and another node becomes the canary"
    )
