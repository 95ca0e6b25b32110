"""The guard's question and its answer: an act, and the reasons why it would hurt someone. No I/O."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, auto
from typing import Collection, Iterable, Literal

from .._core.findings import Finding, pending
from .._probes.workloads import SITE_DAEMONS

Kind = Literal[
    "gpu_process",
    "gpu_load",
    "slurm_step",
    "slurm_job",
    "batch_job",
    "gpu_container",
    "unreadable",
    "login",
    "user_process",
    "container",
    "stopped_containers",
    "file_user",
    "software_user",
    "nfs_client",
    "not_drained",
    "silent_scheduler",
    "other_scheduler",
    "slurm_reboots",
    "slurm_powers_off",
    "slurm_suspends",
    "slurm_resumes",
    "health_check_resumes",
    "busy_host",
    "unseen",
    "lost_peer",
    "last_manager",
    "nfs_mount",
    "fabric_member",
]


class Act(Enum):
    #: Of systemd, which can take the GPUs from running containers.
    RELOAD = auto()
    RESTART = auto()
    #: A package, or a file that running programs may still load.
    REPLACE = auto()
    #: A setting of the GPUs, the network or the kernel.
    RECONFIGURE = auto()
    #: The same during a boot, when schedulers and runtimes are held back and whatever has a GPU open is a monitor.
    RECONFIGURE_AT_BOOT = auto()
    #: A short test on the GPUs or the fabric.
    TEST = auto()
    #: A test that would make a job fail if a scheduler started one meanwhile.
    TEST_ALONE = auto()
    #: Also a mount over local files.
    UNMOUNT = auto()
    #: Taking an export, or some of its rights, from the clients. Also a reboot of their server.
    WITHDRAW = auto()
    #: Stopping a subnet manager.
    STOP_FABRIC = auto()
    #: Declaring a node drained.
    DRAIN = auto()
    REBOOT = auto()


_JOBS: frozenset[Kind] = frozenset(("gpu_process", "slurm_step", "batch_job", "gpu_container", "unreadable"))
_PEOPLE: frozenset[Kind] = frozenset(("login", "user_process"))
#: Reasons why a drain cannot be made or would not last. Waiting does not remove them.
UNDRAINABLE: frozenset[Kind] = frozenset(
    ("other_scheduler", "slurm_reboots", "slurm_powers_off", "slurm_suspends", "slurm_resumes", "health_check_resumes")
)
_SCHEDULED: frozenset[Kind] = UNDRAINABLE | {"slurm_job", "not_drained", "silent_scheduler"}

#: Who is hurt by each act.
HURT_BY: dict[Act, frozenset[Kind]] = {
    Act.RELOAD: _JOBS,
    Act.RESTART: _JOBS | {"stopped_containers"},
    Act.REPLACE: _JOBS | {"file_user", "software_user"},
    Act.RECONFIGURE: _JOBS,
    Act.RECONFIGURE_AT_BOOT: frozenset(("slurm_step", "batch_job", "gpu_container")),
    Act.TEST: _JOBS | {"gpu_load"},
    Act.TEST_ALONE: _SCHEDULED - {"slurm_suspends"},
    # A job that has no file open now may write its checkpoint in a moment. A container keeps a mount of its own.
    Act.UNMOUNT: _JOBS | _PEOPLE | {"file_user"},
    Act.WITHDRAW: _JOBS | _PEOPLE | {"container", "nfs_client", "unseen", "busy_host"},
    Act.STOP_FABRIC: _JOBS | {"user_process", "unseen", "busy_host"},
    Act.DRAIN: _JOBS | _PEOPLE | _SCHEDULED | {"container"},
    Act.REBOOT: _JOBS | _PEOPLE | _SCHEDULED | {"container", "nfs_client"},
}

#: The words of gpufleet_ignored_work. None of them covers a GPU job on the node itself, or Slurm or Kubernetes.
_WORD_OF: dict[Kind, str] = {
    "login": "logins",
    "user_process": "user_processes",
    "software_user": "user_processes",
    "container": "containers",
    "other_scheduler": "other_schedulers",
}
_OTHER_NODES = "other_nodes"
_MAY_BE_A_MONITOR: frozenset[Kind] = frozenset(("gpu_process", "gpu_container"))
_SURELY_A_JOB: frozenset[Kind] = frozenset(("slurm_step", "slurm_job", "batch_job"))
IGNORABLE = (*dict.fromkeys(_WORD_OF.values()), _OTHER_NODES)
#: The option of a module that takes that setting.
IGNORED_WORK = {"ignored_work": {"type": "list", "elements": "str", "choices": list(IGNORABLE), "default": []}}

#: The option of a module that replaces software on a node without GPUs, where no GPU job shows that it is in use.
RUNNING_PROGRAMS = {"running_programs": {"type": "str", "choices": ["wait", "ignore"]}}

#: The option of a module that is told of the work on other nodes, as reasons.
WORK_ELSEWHERE = {"work_elsewhere": {"type": "list", "elements": "dict", "default": []}}

#: `{are}` and `{s}` agree with the number of `{who}`.
_CLAUSES: dict[Kind, str] = {
    "gpu_process": "the GPUs are in use by {who}",
    "gpu_load": "{who}",
    "slurm_step": "a Slurm job is running in {who}",
    "slurm_job": "{who} {are} still there",
    "batch_job": "a batch job is running in {who}",
    "gpu_container": "a container holds GPUs for {who}",
    "unreadable": "{who} could not be inspected, so the GPUs may be in use",
    "login": "{who} {are} logged in",
    "user_process": "{who} {are} running",
    "container": "a container is running {who}",
    "stopped_containers": "a restart would stop {who}",
    "file_user": "{who} use{s} it",
    "software_user": "{who} use{s} it",
    "nfs_client": "{who} hold{s} files on it over NFS",
    "not_drained": "{who}",
    "silent_scheduler": "{who}",
    "other_scheduler": "{who} may start a job and cannot be asked",
    "slurm_reboots": "Slurm is about to reboot the node ({who})",
    "slurm_powers_off": "Slurm is about to power the node off ({who})",
    "slurm_suspends": "Slurm powers a drained node off after {who}",
    "slurm_resumes": "Slurm lifts the drain at {who}",
    "health_check_resumes": "NHC lifts its drain ({who}) as soon as its checks pass",
    "busy_host": "{who} run{s} a job",
    "unseen": "{who} may run jobs that this run has not seen",
    "lost_peer": "{who} {are} not known to be up",
    "last_manager": "no other subnet manager is running on {who}",
    "nfs_mount": "{who} still mount{s} its exports",
    "fabric_member": "{who} would be left without a subnet manager",
}
_REMEDIES: dict[Kind, str] = {
    "software_user": "Run again when those programs have ended.",
    "not_drained": "Drain the node, and run again.",
    "silent_scheduler": "Bring the scheduler back, drain the node, and run again.",
    "stopped_containers": "Stop the containers or drain the node, then run again.",
    "other_scheduler": "Close the node in that scheduler and stop its daemon, then run again.",
    "slurm_reboots": "Let Slurm finish, or run `scontrol cancel_reboot`, then run again.",
    "slurm_powers_off": "Let Slurm finish and power the node up, then run again.",
    "slurm_suspends": "Add DRAIN to SuspendExcStates, or the node to SuspendExcNodes, and run again.",
    "slurm_resumes": "Drain the node with `scontrol update` and ResumeAfter=-1, and run again.",
    "health_check_resumes": "Give the drain a reason of your own with `scontrol update`, and run again.",
    "unseen": "Make those nodes reachable, include them in any --limit, and run again.",
    "lost_peer": "Bring it back, and run again.",
    "nfs_mount": "Unmount the shares there, or uninstall those nodes too, and run again.",
    "fabric_member": "Start another subnet manager, or uninstall those nodes too, and run again.",
    "last_manager": "Bring one back, or take it out of the group subnet_managers.",
}
_MOST_NAMED = 3


@dataclass(frozen=True)
class Reason:
    kind: Kind
    #: The process, user or host, as messages name it. No decision reads it.
    who: str
    pid: int = 0
    #: The other node on which it was found.
    host: str = ""

    @property
    def ignored_by(self) -> list[str]:
        """The words of gpufleet_ignored_work that cover it, the narrowest first."""
        is_elsewhere = self.host or self.kind in ("nfs_client", "unseen", "busy_host", "nfs_mount", "fabric_member")
        return [word for word in (_WORD_OF.get(self.kind), _OTHER_NODES if is_elsewhere else None) if word]


@dataclass(frozen=True)
class Answer:
    """True if someone would be hurt. As a string, a clause that says who."""

    reasons: tuple[Reason, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.reasons)

    def __add__(self, other: Answer) -> Answer:
        return Answer(tuple(dict.fromkeys((*self.reasons, *other.reasons))))

    def __str__(self) -> str:
        groups: dict[tuple[str, Kind], dict[str, None]] = {}
        for reason in self.reasons:
            groups.setdefault((reason.host, reason.kind), {})[reason.who] = None
        clauses = [_clause(host, kind, list(names)) for (host, kind), names in groups.items()]
        shown, more = clauses[: _MOST_NAMED + 1], len(clauses) > _MOST_NAMED + 1
        return ", and ".join(shown) + (", among other things" if more else "")

    @property
    def kinds(self) -> set[Kind]:
        return {reason.kind for reason in self.reasons}

    def only(self, kinds: Collection[Kind]) -> Answer:
        return Answer(tuple(reason for reason in self.reasons if reason.kind in kinds))

    def ignoring(self, words: Collection[str]) -> Answer:
        return Answer(tuple(reason for reason in self.reasons if not set(reason.ignored_by).intersection(words)))

    @property
    def remedy(self) -> str:
        is_elsewhere = any(_OTHER_NODES in reason.ignored_by for reason in self.reasons)
        waiting = f"Run again when {'those nodes are' if is_elsewhere else 'the node is'} idle."
        steps = dict.fromkeys(_REMEDIES.get(reason.kind, waiting) for reason in self.reasons)
        return " ".join([*steps, self.override]).rstrip()

    @property
    def override(self) -> str:
        """How to go ahead anyway, if the site can allow that."""
        if self.kinds & _MAY_BE_A_MONITOR and not self.kinds & _SURELY_A_JOB:
            return f"If it is a monitoring tool rather than a job, add its name to {SITE_DAEMONS} on its node."
        if not self.reasons or not all(reason.ignored_by for reason in self.reasons):
            return ""
        words = ",".join(dict.fromkeys(reason.ignored_by[0] for reason in self.reasons))
        return f"To go ahead regardless, add -e gpufleet_ignored_work={words}."

    def pending(self, component: str, work: str) -> Finding:
        return pending(component, work, str(self), self.remedy)


def reasons_against(act: Act, found: Iterable[Reason], ignored: Collection[str] = ()) -> Answer:
    """Those of the reasons `found` that stand against the act, without the work that the site ignores."""
    return Answer(tuple(found)).only(HURT_BY[act]).ignoring(ignored)


def _clause(host: str, kind: Kind, names: list[str]) -> str:
    shown = names if len(names) <= _MOST_NAMED else [*names[: _MOST_NAMED - 1], f"{len(names) - _MOST_NAMED + 1} more"]
    who = " and ".join(filter(None, (", ".join(shown[:-1]), shown[-1])))
    clause = _CLAUSES[kind].format(who=who, are="are" if shown[1:] else "is", s="" if shown[1:] else "s")
    return f"on {host} {clause}" if host else clause
