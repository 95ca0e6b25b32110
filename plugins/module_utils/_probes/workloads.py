"""The jobs on the node, read from /proc so that it needs no working nvidia-smi. Only the guard reads this."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, field
from typing import Iterable, Sequence

from .._core.files import peek
from .._core.runner import run
from . import processes
from .processes import Process

#: The site's own programs that are no job, one name a line.
SITE_DAEMONS = "/etc/gpufleet/not-jobs"

_GPU_DEVICE = re.compile(r"/dev/nvidia(\d+|ctl|-uvm)( \(deleted\))?")
_CONTAINER_CGROUP = re.compile(r"docker[-/]|kubepods|libpod|crio-|cri-containerd|nerdctl|lxc")
#: The node's own watch opens the GPUs for a moment each minute, to see whether CUDA starts.
_WATCH_CGROUP = re.compile(r"(?m)/system\.slice/gpufleet-health\.service$")

#: The node's daemon of each scheduler that the collection cannot ask.
OTHER_SCHEDULERS = {
    "pbs_mom": "PBS",
    "sge_execd": "Grid Engine",
    "sbatchd": "LSF",
    "condor_startd": "HTCondor",
    "flux-broker": "Flux",
}
#: Daemons that are given the GPUs for as long as the node is up, and often in a container of their own.
_SERVICES = (
    *("nv-fabricmanager", "nv-hostengine", "nvidia-imex", "nvidia-persistenced", "nvidia-powerd", "nvidia-gridd"),
    *("dcgm-exporter", "gpud", "nvsm_core"),
    # Of NVIDIA's device plugin, and of its driver for Dynamic Resource Allocation.
    *("nvidia-device-plugin", "gpu-feature-discovery", "config-manager", "mps-control-daemon"),
    *("gpu-kubelet-plugin", "compute-domain-daemon"),
)
#: No jobs either, but a job's container may run one, so they say nothing about the processes around them.
_TOOLS = (
    *("nvidia-smi", "nvidia-cuda-mps-control", "nvidia-cuda-mps-server", "slurmd"),
    *("Xorg", "Xwayland", "gnome-shell", "gnome-remote-desktop-daemon"),
)
#: What starts a service in its container, and what a service starts to follow a log.
_WRAPPERS, _FOLLOWERS = ("sh", "bash", "dash", "tini", "dumb-init", "docker-init"), ("tail",)


@dataclass
class Workloads:
    #: Processes that have a GPU open.
    processes: list[Process] = field(default_factory=list)
    #: Steps of Slurm jobs, which may open a GPU at any moment.
    job_steps: list[Process] = field(default_factory=list)
    #: What the daemon of another scheduler has started.
    batch_jobs: list[Process] = field(default_factory=list)
    #: One process of each container that was given GPUs, whether or not it has them open.
    containers: list[Process] = field(default_factory=list)
    #: Processes that could not be inspected, as happens without root.
    unreadable: list[Process] = field(default_factory=list)


def daemons() -> set[str]:
    """The names of the processes that keep the GPUs open on an idle node."""
    return _services() | _as_process_names(_TOOLS)


def _services() -> set[str]:
    return _as_process_names((*_SERVICES, *peek(SITE_DAEMONS).splitlines()))


def _as_process_names(programs: Iterable[str]) -> set[str]:
    return {name.strip()[: processes.NAME_LENGTH] for name in programs} - {""}


def attendants(running: Sequence[Process]) -> set[int]:
    """The processes that only wrap a service or follow its log, and so do not make its container someone's work."""
    names = _services()
    parents = {
        item.pid: status.parent for item in running if item.name in names and (status := processes.status(item.pid))
    }
    wrappers = {item.pid for item in running if item.name in _WRAPPERS}
    found = set()
    for pid in parents.values():
        while pid in wrappers and (status := processes.status(pid)) and not status.has_terminal:
            found.add(pid)
            pid = status.parent
    for item in running:
        if item.name in _FOLLOWERS and (status := processes.status(item.pid)) and status.parent in parents:
            found.add(item.pid)
    return found


def probe() -> Workloads:
    found, excused, running = Workloads(), daemons(), processes.running()
    seen_cgroups = {peek(f"{processes.PROC}/1/cgroup")}
    attending = attendants(running)
    starters = {process.pid for process in running if process.name in OTHER_SCHEDULERS}
    for process in (process for process in running if process.name not in excused):
        base = f"{processes.PROC}/{process.pid}"
        cgroup = peek(f"{base}/cgroup")
        if _WATCH_CGROUP.search(cgroup):
            continue
        status = processes.status(process.pid) if starters else None
        if status and status.parent in starters:
            found.batch_jobs.append(process)
        if process.name == "slurmstepd" and _is_job_step(base):
            found.job_steps.append(process)
        try:
            if _has_gpu_open(base):
                found.processes.append(process)
        except PermissionError:
            found.unreadable.append(process)
        if process.pid not in attending and cgroup not in seen_cgroups and _CONTAINER_CGROUP.search(cgroup):
            seen_cgroups.add(cgroup)
            # A privileged container, such as kube-proxy, has every device of the host, and no reload takes any away.
            if os.path.exists(f"{base}/root/dev/nvidiactl") and not os.path.exists(f"{base}/root/dev/kmsg"):
                found.containers.append(process)
    return found


def _is_job_step(base: str) -> bool:
    """Slurm also keeps one idle "slurmstepd infinity". In a child, since reading a stuck process's cmdline blocks."""
    return "infinity" not in run(["cat", f"{base}/cmdline"], 5).stdout


def _has_gpu_open(base: str) -> bool:
    # readlink, never stat: a descriptor on a dead NFS mount would block for good.
    try:
        descriptors = os.listdir(f"{base}/fd")
    except (FileNotFoundError, ProcessLookupError):
        return False
    for descriptor in descriptors:
        try:
            if _GPU_DEVICE.fullmatch(os.readlink(f"{base}/fd/{descriptor}")):
                return True
        except (FileNotFoundError, ProcessLookupError):
            continue
    return False
