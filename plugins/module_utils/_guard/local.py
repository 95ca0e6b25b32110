"""Who would be hurt by an act on this node. Nothing else on a node looks for jobs, users or containers."""

from __future__ import annotations

from typing import Callable, Collection, Iterable, Sequence

from .._core.plural import counted
from .._probes import file_users, logins, workloads
from .._probes.processes import Process
from . import schedulers
from .model import HURT_BY, Act, Answer, Kind, Reason, reasons_against


def who_is_hurt(act: Act, ignored: Collection[str] = ()) -> Answer:
    """Reads only what the act can hurt. `ignored` holds words of gpufleet_ignored_work."""
    kinds = HURT_BY[act]
    found = _jobs() if "slurm_step" in kinds else []
    if "user_process" in kinds:
        found = _with_people(found)
    if "other_scheduler" in kinds:
        found += schedulers.others()
    if act in (Act.REBOOT, Act.TEST_ALONE):
        found += schedulers.undrained()
    return reasons_against(act, found, ignored)


def survey(ask_schedulers: bool, names: schedulers.Names | None = None) -> list[Reason]:
    """All the work on the node, for the controller to filter. Asking a scheduler is slow if it is down."""
    clients = [Reason("nfs_client", address) for address in file_users.nfs_clients()]
    drains = schedulers.undrained(names) if ask_schedulers else []
    return [*_with_people(_jobs()), *schedulers.others(), *drains, *clients]


def by_restart(count_stopped: Callable[[], int]) -> Answer:
    """Who is hurt by restarting a container runtime. `count_stopped` counts the containers that it would stop."""
    jobs = who_is_hurt(Act.RESTART)
    count = 0 if jobs else count_stopped()
    stopped = Reason("stopped_containers", counted(count, "running container"))
    return Answer((stopped,)) if count else jobs


def by_unmount(path: str, ignored: Collection[str] = ()) -> Answer:
    return Answer(tuple(_of("file_user", file_users.working_in(path)))) or who_is_hurt(Act.UNMOUNT, ignored)


def by_replacing(prefixes: Sequence[str], kind: Kind = "file_user") -> Answer:
    """Who is hurt by replacing these folders. Any process that runs from them could load a mix of old and new."""
    jobs = who_is_hurt(Act.REPLACE)
    if jobs:
        return jobs
    users = file_users.running_from(prefixes)
    return Answer((Reason("unreadable", "a process"),) if users is None else tuple(_of(kind, users)))


def by_replacing_software(paths: Sequence[str], running_programs: str | None) -> Answer:
    """The jobs, and with `wait` also the programs that run from these paths. A login alone is never hurt."""
    if running_programs == "wait" and paths:
        return by_replacing(paths, "software_user")
    return who_is_hurt(Act.REPLACE)


def by_withdrawal(folder: str, loses: Callable[[str], bool]) -> Answer:
    """The clients with files on the folder's file system. `loses` says whether the one at an address is affected."""
    return Answer(tuple(Reason("nfs_client", address) for address in file_users.nfs_clients(folder) if loses(address)))


def _of(kind: Kind, found: Iterable[Process]) -> list[Reason]:
    return [Reason(kind, str(process), process.pid) for process in found]


def _jobs() -> list[Reason]:
    found = workloads.probe()
    return [
        *_of("gpu_process", found.processes),
        *_of("slurm_step", found.job_steps),
        *_of("batch_job", found.batch_jobs),
        *_of("gpu_container", found.containers),
        *_of("unreadable", found.unreadable),
    ]


def _with_people(jobs: list[Reason]) -> list[Reason]:
    found, named = logins.probe(), {reason.pid for reason in jobs}
    people = [
        *(Reason("login", item.user, item.process.pid) for item in found.shells),
        *(Reason("user_process", f"{item.process} of {item.user}", item.process.pid) for item in found.programs),
        *_of("container", found.containers),
    ]
    return [*jobs, *(reason for reason in people if reason.pid not in named)]
