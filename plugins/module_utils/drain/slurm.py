"""One node as Slurm's controller sees it, through scontrol and squeue on the node itself."""

from __future__ import annotations

import re
import socket
from dataclasses import dataclass

from ..errors import GpufleetError
from ..files import Changes
from ..runner import Result, run
from .model import Order

_TIMEOUT_S = 60
_REMEDY = "Bring Slurm's controller back, or correct drain_slurm_node or drain_schedulers."


@dataclass(frozen=True)
class State:
    words: tuple[str, ...]
    reason: str

    @property
    def is_closed(self) -> bool:
        return "DRAIN" in self.words

    @property
    def is_invalid(self) -> bool:
        """Slurm then refuses to resume the node, and from 23.02 puts a reason of its own in the place of ours."""
        return "INVALID_REG" in self.words

    @property
    def is_empty(self) -> bool:
        return self.words[0] not in ("ALLOCATED", "MIXED") and "COMPLETING" not in self.words


def parse_state(text: str) -> State | None:
    """From `scontrol show node`, which ends a reason with who gave it and when."""
    state = re.search(r"^ +State=(\S+)", text, re.MULTILINE)
    reason = re.search(r"^ +Reason=(.*?)(?: \[[^\[\]]*@[^\[\]]*\])?$", text, re.MULTILINE)
    words = tuple(re.findall(r"[A-Z_]+", state[1])) if state else ()
    return State(words, reason[1] if reason else "") if words else None


def _ask(*argv: str) -> Result:
    # The user's own settings for the output must not change it.
    return run(argv, _TIMEOUT_S, {"SLURM_TIME_FORMAT": "standard"})


def _unfiltered(prefix: str, names: str) -> list[str]:
    """Each of these variables would hide some jobs."""
    return ["env", *(f"--unset={prefix}_{name}" for name in names.split())]


def own_name() -> str:
    host = socket.gethostname().partition(".")[0]
    return next(iter(_ask("scontrol", "show", "aliases", host).stdout.split()), host)


class Node:
    def __init__(self, order: Order) -> None:
        self._order = order
        self.name = order.name or own_name()

    def state(self) -> State:
        shown = _ask("scontrol", "--all", "show", "node", self.name)
        state = parse_state(shown.stdout)
        if not state:
            raise GpufleetError(f"Slurm did not answer for the node {self.name}: {shown.describe(3)}", _REMEDY)
        return state

    def _update(self, changes: Changes, before: State, *settings: str) -> None:
        changes.note(f"Slurm node {self.name}", f"{'+'.join(before.words)} {before.reason}", " ".join(settings))
        if not changes.check_mode:
            _ask("scontrol", "update", f"NodeName={self.name}", *settings).check(f"update Slurm's node {self.name}")

    def close(self, changes: Changes) -> None:
        """A node that is down keeps its reason, and so stays out of service afterwards."""
        state = self.state()
        if not state.is_closed or (self._order.may_relabel(state.reason) and not state.is_invalid):
            is_theirs = not state.is_closed and state.reason and {"DOWN", "FAIL"} & set(state.words)
            self._update(changes, state, "State=DRAIN", f"Reason={state.reason if is_theirs else self._order.reason}")

    def reopen(self, changes: Changes) -> str | None:
        """Why the node stays closed, if it does."""
        state = self.state()
        if state.is_invalid:
            advice = "Correct its GRES, restart slurmd, and resume it with scontrol"
            return f"Slurm: {state.reason}. The node has registered with less than it should have. {advice}"
        if state.is_closed and not self._order.may_lift(state.reason):
            return f"Slurm: {state.reason}"
        if state.is_closed:
            self._update(changes, state, "State=RESUME")
        return None

    def blockers(self) -> list[str]:
        """A suspended job leaves the node idle to scontrol, and still has its processes there."""
        state = self.state()
        plain = _unfiltered("SQUEUE", "ACCOUNT LICENSES NAMES PARTITION QOS STATES USERS")
        listing = _ask(*plain, "squeue", "--all", "--noheader", f"--nodelist={self.name}", "--format=%i %u %T %e")
        rows = (line.split() for line in listing.check("list Slurm's jobs", _REMEDY).stdout.splitlines())
        jobs = [f"Slurm job {row[0]} of {row[1]} ({row[2].lower()}, until {row[3]})" for row in rows if len(row) == 4]
        return jobs or ([] if state.is_closed and state.is_empty else [f"Slurm's state {'+'.join(state.words)}"])

    def cancel_jobs(self) -> None:
        plain = _unfiltered("SCANCEL", "ACCOUNT BATCH INTERACTIVE NAME PARTITION QOS STATE USER WCKEY")
        _ask(*plain, "scancel", f"--nodelist={self.name}").check("cancel Slurm's jobs")
