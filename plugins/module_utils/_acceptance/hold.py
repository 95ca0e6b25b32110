"""Finds out whether the node is idle, and keeps its record and its drain in Slurm in step."""

from __future__ import annotations

import os
from dataclasses import dataclass
from typing import Any, Sequence

from .._core import isolated, state
from .._core.errors import GpufleetError
from .._core.files import Changes
from .._core.findings import WHOLE_NODE, Finding, measured
from .._drain import presence, slurm
from .._drain.model import Request
from .._guard import listed, schedulers
from .._guard.local import who_is_hurt
from .._guard.model import Act, Answer, Reason, reasons_against
from .._kubernetes import kubelet
from .._probes.nvidia_smi.query import query
from .._stress import store as stress
from .record import NAME, Hold, Record, drain_reason

_TIMEOUT_S = 60


@dataclass(frozen=True)
class Access:
    schedulers: Sequence[str]
    slurm_node: str | None
    ignored_work: Sequence[str]
    ignored_gpus: Sequence[str] = ()

    def kinds(self) -> list[str]:
        return presence.resolve(self.schedulers)

    def slurm(self, reason: str | None = None) -> slurm.Node | None:
        """With a reason it is to be drained, and without one resumed."""
        if "slurm" not in self.kinds():
            return None
        wanted = {"state": "drained" if reason else "resumed", "reason": reason, "name": self.slurm_node}
        fixed = {"owner": "acceptance", "relabel": True, "timeout": 0, "kill": False}
        return slurm.Node(Request.from_params({**wanted, **fixed}))


def survey(access: Access, must_be_closed: bool) -> dict[str, Any]:
    """Kubernetes' pods are asked for elsewhere, since the node may have no login for that."""
    kinds = access.kinds()
    hurt = _jobs(access.ignored_gpus) + reasons_against(
        Act.DRAIN, _scheduled(access, must_be_closed), access.ignored_work
    )
    return {
        "schedulers": kinds,
        "hostname": kubelet.node_name() if "kubernetes" in kinds else None,
        "obstacle": str(hurt),
        "remedy": hurt.remedy,
        "uncollected": _uncollected(),
    }


def _jobs(ignored_gpus: Sequence[str]) -> Answer:
    """As every test of the GPUs decides it, except that a load of ours that has outlived its controller is no job."""
    hurt: Answer = isolated.call(lambda: who_is_hurt(Act.TEST), _TIMEOUT_S)
    info = query(timeout_s=_TIMEOUT_S, has_driver=bool(stress.loaded_driver()))
    gpus = [gpu for gpu in info["gpus"] if gpu["pci_address"] not in ignored_gpus and not gpu["lost"]]
    if gpus:
        hurt = listed.by_test(hurt, gpus, is_root=os.geteuid() == 0)
    return hurt.only(hurt.kinds - {"gpu_process", "gpu_load"}) if stress.is_running() else hurt


def _uncollected() -> list[Finding]:
    """The failures of a load whose controller was lost or cancelled before it had the result."""
    record = stress.load()
    if not record or record.collected_by:
        return []
    failures = (item for item in stress.load_outcome().get("findings", ()) if item["status"] == "fail")
    return [measured(item, {WHOLE_NODE: {"duration_s": record.request["duration_s"]}}) for item in failures]


def _scheduled(access: Access, must_be_closed: bool) -> list[Reason]:
    found, node = schedulers.others(), access.slurm()
    if node:
        found += schedulers.of_slurm(node.name)
        # A node that is only open is no obstacle yet. One that still completes a job is.
        others = [item for item in found if item.kind != "not_drained"]
        if others or (not must_be_closed and node.state().is_empty):
            return others
    return found


def apply(access: Access, record: Record, changes: Changes) -> dict[str, Any]:
    """The record says "held" for longer than the drain lasts, so a run that is cut off never hides a drain."""
    hold = record.get("hold")
    node = access.slurm(drain_reason(hold) if hold else None)
    if hold:
        _save(record, changes)
        presence.remember(access.kinds(), changes)
        if node:
            node.drain(changes)
        return {"stays_closed": None}
    if state.load(NAME).get("hold") and stress.is_running() and not changes.check_mode:
        remedy = "Run acceptance.yml again, or with -e acceptance_release=true."
        raise GpufleetError("The node stays held, since a load still runs on its GPUs.", remedy)
    if awaited := presence.awaited(access.kinds()):
        raise GpufleetError(f"The node could not be returned: {awaited[0]}.")
    stays_closed = node.resume(changes) if node else None
    if node and stays_closed and node.has_own_drain():
        raise GpufleetError(f"The node could not be returned. {stays_closed}.")
    if not stays_closed:
        presence.forget(changes)
    _save(record, changes)
    return {"stays_closed": stays_closed}


def _save(record: Record, changes: Changes) -> None:
    before = state.load(NAME)
    if before != record:
        changes.note("acceptance", _standing(before.get("hold")), _standing(record.get("hold")))
        if not changes.check_mode:
            state.save(NAME, record)


def _standing(hold: Hold | None) -> str:
    return drain_reason(hold) if hold else "not held"
