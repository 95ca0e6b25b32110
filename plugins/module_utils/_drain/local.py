"""The part of a drain that runs on the node: Slurm, and the wait for any other work on the node."""

from __future__ import annotations

import contextlib
import os
import signal
from typing import Any, Sequence

from .._core.errors import GpufleetError
from .._core.files import Changes
from .._guard import schedulers
from .._guard.local import who_is_hurt
from .._guard.model import UNDRAINABLE, Act, Answer, reasons_against
from .._kubernetes import kubelet
from .._probes import shutdown
from . import presence, slurm
from .model import Request, wait


def converge(
    state: str, chosen: Sequence[str], request: Request, changes: Changes, ignored_work: Sequence[str] = ()
) -> dict[str, Any]:
    names = presence.resolve(chosen)
    node = slurm.Node(request) if "slurm" in names else None
    hostname = kubelet.node_name() if "kubernetes" in names else None
    result: dict[str, Any] = {"schedulers": names, "hostname": hostname, "blockers": [], "stays_closed": None}
    if state == "resumed":
        if mode := shutdown.scheduled():
            remedy = "Let it happen, or cancel it with `shutdown -c`, and run again."
            raise GpufleetError(f"A shutdown ({mode}) is scheduled, and would end the node's next jobs.", remedy)
        result["blockers"] = wait(lambda: presence.awaited(names), 0 if changes.check_mode else request.timeout_s)
        if node and not result["blockers"]:
            result.update(_resume(node, request, changes))
        if not (result["blockers"] or result["stays_closed"]):
            presence.forget(changes)
        return result
    # Only the first call fails if Slurm does not answer: a short outage must not end hours of waiting.
    if not request.timeout_s:
        plans = schedulers.slurms_plans(node.name, node.state()) if node else []
        _refuse_if_undrainable(reasons_against(Act.DRAIN, [*schedulers.others(), *plans], ignored_work))
        presence.remember(names, changes)
        if node:
            node.drain(changes)
    if request.kill and not changes.check_mode:
        _kill(node, changes)

    def blockers() -> list[str]:
        scheduled = reasons_against(Act.DRAIN, schedulers.of_slurm(node.name) if node else [])
        _refuse_if_undrainable(scheduled)
        if node and request.timeout_s and "not_drained" in scheduled.kinds:
            # Someone may have resumed it meanwhile. If Slurm does not answer, the next poll reports that.
            with contextlib.suppress(GpufleetError):
                node.drain(changes)
        hurt = scheduled.only({"slurm_job"}) or scheduled or who_is_hurt(Act.DRAIN, ignored_work)
        result["remedy"] = hurt.override
        return [str(hurt.only({kind})) for kind in dict.fromkeys(reason.kind for reason in hurt.reasons)]

    found = wait(blockers, 0 if changes.check_mode else request.timeout_s)
    return {**result, "blockers": found}


def _refuse_if_undrainable(hurt: Answer) -> None:
    obstacle = hurt.only(UNDRAINABLE)
    if obstacle:
        raise GpufleetError(f"The node cannot be kept drained, because {obstacle}.", obstacle.remedy)


def _resume(node: slurm.Node, request: Request, changes: Changes) -> dict[str, Any]:
    """Just after a boot, slurmctld may not be up yet, or may not have heard from slurmd."""
    result: dict[str, Any] = {}

    def attempt() -> list[str]:
        try:
            result["stays_closed"] = node.resume(changes)
            state = node.state()
        except GpufleetError as error:
            return [error.problem]
        is_out = {"DOWN", "DRAIN", "NOT_RESPONDING", "INVALID_REG"} & set(state.words)
        if not is_out or result["stays_closed"] or changes.check_mode:
            return []
        return [f"Slurm's state {state} {state.reason}".strip()]

    blockers = wait(attempt, 0 if changes.check_mode else request.timeout_s)
    return {**result, "blockers": blockers}


def _kill(node: slurm.Node | None, changes: Changes) -> None:
    if node and any(reason.kind == "slurm_job" for reason in schedulers.of_slurm(node.name)):
        changes.note("Slurm's jobs", "running", "cancelled")
        node.cancel_jobs()
    for reason in who_is_hurt(Act.DRAIN).only({"gpu_process"}).reasons:
        changes.note(reason.who, "running", "sent SIGTERM")
        with contextlib.suppress(ProcessLookupError):
            os.kill(reason.pid, signal.SIGTERM)
