"""What Slurm's controller says of one node. The words and the keys are those that scontrol prints."""

from __future__ import annotations

import os
import re
import socket
from dataclasses import dataclass

from .._core.errors import GpufleetError
from .._core.runner import Result, run
from . import launch

REMEDY = "Bring Slurm's controller back."
_TIMEOUT_S = 60
#: The options of slurmd that take no value.
_SWITCHES = "bcCDGhMsvVZ"
#: REBOOT is how releases before 21.08 say it.
_REBOOTS = {"REBOOT", "REBOOT_REQUESTED", "REBOOT_ISSUED"}
_POWERS_OFF = {"POWER_DOWN", "POWERING_DOWN"}


@dataclass(frozen=True)
class State:
    words: tuple[str, ...]
    reason: str
    #: When the controller will lift the drain by itself.
    resume_after: str | None = None
    partitions: tuple[str, ...] = ()
    #: The node's own SuspendTime, which few releases show.
    suspend_time: str | None = None
    gres: str | None = None

    def __str__(self) -> str:
        return "+".join(self.words)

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

    @property
    def will_reboot(self) -> bool:
        return bool(_REBOOTS.intersection(self.words))

    @property
    def will_power_off(self) -> bool:
        return bool(_POWERS_OFF.intersection(self.words))

    @property
    def is_held_by_health_check(self) -> bool:
        """LBNL's Node Health Check resumes a node whose reason starts so, as soon as its checks pass."""
        return self.reason.startswith("NHC:")


def parse_state(text: str) -> State | None:
    """From `scontrol show node`, which ends a reason with who gave it and when."""
    state = re.search(r"^ +State=(\S+)", text, re.MULTILINE)
    reason = re.search(r"^ +Reason=(.*?)(?: \[[^\[\]]*@[^\[\]]*\])?$", text, re.MULTILINE)
    words = tuple(re.findall(r"[A-Z_]+", state[1])) if state else ()
    if not words:
        return None
    resume_after, partitions = _field(text, "ResumeAfterTime"), _field(text, "Partitions")
    return State(
        words,
        reason[1] if reason else "",
        None if resume_after == "None" else resume_after,
        tuple(partitions.split(",")) if partitions else (),
        _field(text, "SuspendTime"),
        _field(text, "Gres"),
    )


def _field(text: str, name: str) -> str | None:
    found = re.search(rf"\s{name}=(\S+)", text)
    return found[1] if found else None


def ask(program: str, *arguments: str, filters: str = "") -> Result:
    """Runs a command of slurmd's own installation, on slurmd's own configuration.

    `filters` names the variables of that command, such as USERS for SQUEUE_USERS, that would hide some jobs.
    """
    slurmd = launch.of(["slurmd"])
    # The user's own settings for the output must not change it.
    environment = {"SLURM_TIME_FORMAT": "standard"}
    config = _flag(slurmd, "f") or slurmd.environment.get("SLURM_CONF", "")
    if os.path.isabs(config) and os.path.exists(config):
        environment["SLURM_CONF"] = config
    plain = ["env", *(f"--unset={program.upper()}_{name}" for name in filters.split())] if filters else []
    return run([*plain, slurmd.beside(program) or program, *arguments], _TIMEOUT_S, environment)


def _flag(slurmd: launch.Launch, letter: str) -> str | None:
    """As getopt reads it: -N NAME, -NNAME or -DN NAME."""
    found = re.findall(f"\0-[{_SWITCHES}]*{letter}\0?([^\0]+)", "\0".join(("", *slurmd.arguments)))
    return found[-1] if found else None


def own_name() -> str:
    """Without a host, `show aliases` finds the name as slurmd does. A dynamic node has the host's."""
    named = _flag(launch.of(["slurmd"]), "N") or next(iter(ask("scontrol", "show", "aliases").stdout.split()), None)
    if named:
        return named
    host = socket.gethostname()
    return host if "." in host and _show(host).ok else host.partition(".")[0]


def _show(name: str) -> Result:
    return ask("scontrol", "--all", "show", "node", name)


def state(name: str) -> State:
    shown = _show(name)
    found = parse_state(shown.stdout)
    if not found:
        remedy = f"Get `scontrol show node {name}` to answer on the node, or name it rightly in drain_slurm_node."
        if shown.rc == 127:
            remedy = "Install Slurm's commands on the node, beside slurmd or on PATH."
        raise GpufleetError(f"Slurm did not answer for the node {name}: {shown.describe(3)}", remedy)
    return found


def jobs(name: str) -> list[str]:
    """A suspended job leaves the node idle to scontrol, and still has its processes there."""
    filters = "ACCOUNT LICENSES NAMES PARTITION QOS STATES USERS"
    listing = ask("squeue", "--all", "--noheader", f"--nodelist={name}", "--format=%i %u %T %e", filters=filters)
    rows = (line.split() for line in listing.check("list Slurm's jobs", REMEDY).stdout.splitlines())
    return [f"Slurm job {row[0]} of {row[1]} ({row[2].lower()}, until {row[3]})" for row in rows if len(row) == 4]


def suspends_after_s(name: str, node: State) -> int | None:
    """How long the node may stand idle and drained before power saving switches it off. None if it never does."""
    shown = ask("scontrol", "show", "config").check("read Slurm's configuration", REMEDY).stdout
    config = {key: value for key, value in re.findall(r"(?m)^(Suspend\w+) *= (\S+)", shown) if value != "(null)"}
    if "SuspendProgram" not in config or "DRAIN" in config.get("SuspendExcStates", "").upper().split(","):
        return None
    if set(config.get("SuspendExcParts", "").split(",")).intersection(node.partitions):
        return None
    # A list with ":count" spares that many of its nodes, and no particular one.
    spared = config.get("SuspendExcNodes", "")
    lists = [group.group() for group in re.finditer(r"(?:\[[^\]]*\]|[^,])+", spared)]
    counted = max((index + 1 for index, item in enumerate(lists) if ":" in item), default=0)
    if lists[counted:] and name in ask("scontrol", "show", "hostnames", ",".join(lists[counted:])).stdout.split():
        return None
    # The node's own time goes before the longest of its partitions', and that before the cluster's.
    shown_partitions = (ask("scontrol", "--all", "show", "partition", item).stdout for item in node.partitions)
    for level in ([node.suspend_time], [_field(text, "SuspendTime") for text in shown_partitions]):
        times = [time for time in level if time and (time.isdigit() or time == "INFINITE")]
        if times:
            return None if "INFINITE" in times else max(map(int, times))
    time = config.get("SuspendTime", "")
    return int(time) if time.isdigit() else None
