"""Drains and resumes one node in Slurm, through scontrol on the node itself."""

from __future__ import annotations

from .._core.files import Changes
from .._probes import slurm
from .._probes.slurm import State
from .model import Request


class Node:
    def __init__(self, request: Request) -> None:
        self._request = request
        self.name = request.name or slurm.own_name()

    def state(self) -> State:
        return slurm.state(self.name)

    def _update(self, changes: Changes, before: State, *settings: str) -> None:
        changes.note(f"Slurm node {self.name}", f"{before} {before.reason}", " ".join(settings))
        if not changes.check_mode:
            slurm.ask("scontrol", "update", f"NodeName={self.name}", *settings).check(
                f"update Slurm's node {self.name}"
            )

    def drain(self, changes: Changes) -> None:
        """A node that is down keeps its reason, and so stays out of service afterwards."""
        state = self.state()
        if not state.is_closed or (self._request.may_relabel(state.reason) and not state.is_invalid):
            keeps_reason = not state.is_closed and state.reason and {"DOWN", "FAIL"} & set(state.words)
            self._update(
                changes, state, "State=DRAIN", f"Reason={state.reason if keeps_reason else self._request.reason}"
            )

    def resume(self, changes: Changes) -> str | None:
        """Why the node stays drained, if it does."""
        state = self.state()
        if state.is_invalid:
            advice = "Correct its GRES, restart slurmd, and resume it with scontrol"
            return f"Slurm: {state.reason}. The node has registered with less than it should have. {advice}"
        if state.is_closed and not self._request.may_lift(state.reason):
            return f"Slurm: {state.reason}"
        if state.is_closed and (state.will_reboot or state.will_power_off):
            return f"Slurm: {state}, which resuming the node would cancel"
        if state.is_closed:
            self._update(changes, state, "State=RESUME")
        return None

    def has_own_drain(self) -> bool:
        state = self.state()
        return state.is_closed and self._request.may_lift(state.reason)

    def cancel_jobs(self) -> None:
        filters = "ACCOUNT BATCH INTERACTIVE NAME PARTITION QOS STATE USER WCKEY"
        slurm.ask("scancel", f"--nodelist={self.name}", filters=filters).check("cancel Slurm's jobs")
