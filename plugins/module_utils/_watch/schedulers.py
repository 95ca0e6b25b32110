"""One node in Slurm and in Kubernetes, as a quarantine needs it: whose drain it has, and how many others are out."""

from __future__ import annotations

import os
from dataclasses import dataclass
from typing import Iterable, NamedTuple, Protocol

from .._core.files import Changes
from .._drain import kubernetes, presence, slurm
from .._drain.model import QUARANTINE, Request
from .._kubernetes import kubelet
from .._kubernetes.kubectl import Kubectl
from .._probes import slurm as slurm_probe
from . import gres
from .config import Config

_LISTING_REMEDY = (
    "The watch must count the nodes that are in quarantine. Give the node kubectl and a login that may list nodes: "
    "see docs/watch.md."
)
#: For each node its name, whether it is cordoned, our reason, and its resources as JSON.
_NODE_COLUMNS = (
    '{range .items[*]}{.metadata.name}{"\\t"}{.spec.unschedulable}{"\\t"}'
    '{.metadata.annotations.gpufleet\\.cluster/drain-reason}{"\\t"}{.status.capacity}{"\\n"}{end}'
)


class Member(NamedTuple):
    """A node of the cluster."""

    name: str
    has_gpus: bool
    is_quarantined: bool


@dataclass(frozen=True)
class Standing:
    #: Why the node takes no work. None if it does.
    reason: str | None
    #: Only from Slurm.
    gres: str | None = None

    @property
    def is_quarantined(self) -> bool:
        return (self.reason or "").startswith(QUARANTINE)


class Scheduler(Protocol):
    #: As in drain_schedulers, and the node's name there.
    kind: str
    name: str

    def standing(self) -> Standing: ...

    def members(self) -> list[Member]: ...

    def check_login(self) -> None:
        """Raises an error unless `members` and `standing` will work."""

    def close(self, cause: str, changes: Changes) -> None:
        """It ends no job, and leaves the node alone if it is closed already."""

    def reopen(self, changes: Changes) -> str | None:
        """Lifts a quarantine, and nothing else. Returns why the node stays closed, if it does."""


class Slurm:
    kind = "slurm"

    def __init__(self, config: Config) -> None:
        self.name = config.slurm_node or slurm_probe.own_name()

    def standing(self) -> Standing:
        state = slurm_probe.state(self.name)
        is_out = state.is_closed or {"DOWN", "FAIL"}.intersection(state.words)
        return Standing(state.reason or str(state) if is_out else None, state.gres)

    def members(self) -> list[Member]:
        listing = slurm_probe.ask("sinfo", "--all", "--noheader", "--Node", "--format=%N|%G|%E", filters="PARTITION")
        return parse_sinfo(listing.check("list Slurm's nodes", slurm_probe.REMEDY).stdout)

    def check_login(self) -> None:
        self.standing()

    def close(self, cause: str, changes: Changes) -> None:
        slurm.Node(Request.quarantine(self.name, cause)).drain(changes)

    def reopen(self, changes: Changes) -> str | None:
        return slurm.Node(Request.quarantine(self.name)).resume(changes)


class Kubernetes:
    kind = "kubernetes"

    def __init__(self, config: Config) -> None:
        self.name = config.kubernetes_node or kubelet.node_name()
        has_drains_login = config.drain_kubeconfig and os.path.exists(config.drain_kubeconfig)
        self._kubeconfig = config.kubeconfig or (config.drain_kubeconfig if has_drains_login else None)

    def _node(self, cause: str | None = None) -> kubernetes.Node:
        return kubernetes.Node(Request.quarantine(self.name, cause), self._kubeconfig)

    def _list(self, *arguments: str) -> str:
        listing = Kubectl(self._kubeconfig, _LISTING_REMEDY).run("get", *arguments)
        return listing.check("list Kubernetes' nodes", _LISTING_REMEDY).stdout

    def standing(self) -> Standing:
        reason = self._node().cordon_reason()
        return Standing("cordoned by someone else" if reason == "" else reason)

    def members(self) -> list[Member]:
        return parse_nodes(self._list("nodes", f"--output=jsonpath={_NODE_COLUMNS}"))

    def check_login(self) -> None:
        self._list("--raw=/api/v1/nodes?limit=1")
        self.standing()

    def close(self, cause: str, changes: Changes) -> None:
        self._node(cause).drain(changes)

    def reopen(self, changes: Changes) -> str | None:
        return self._node().resume(changes)


def parse_sinfo(text: str) -> list[Member]:
    """A node is listed once for each of its partitions. Slurm forgets a reason when the node is resumed."""
    rows = (row for row in (line.split("|", 2) for line in text.splitlines()) if len(row) == 3)
    return _each_once(Member(row[0], gres.gpu_count(row[1]) > 0, row[2].startswith(QUARANTINE)) for row in rows)


def parse_nodes(text: str) -> list[Member]:
    rows = (row for row in (line.split("\t") for line in text.splitlines()) if len(row) == 4)
    return _each_once(
        Member(name, "nvidia.com/" in capacity, cordoned == "true" and reason.startswith(QUARANTINE))
        for name, cordoned, reason, capacity in rows
    )


def _each_once(members: Iterable[Member]) -> list[Member]:
    return sorted(set(members))


def of_this_node(config: Config) -> list[Scheduler]:
    kinds = presence.detect() if "auto" in config.schedulers else config.schedulers
    return [kind(config) for kind in (Slurm, Kubernetes) if kind.kind in kinds]
