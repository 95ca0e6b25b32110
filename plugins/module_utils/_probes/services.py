"""The services that jobs depend on, here and on other nodes: whether they run, and on which files."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass

from .._core import systemd
from .._core.files import peek
from .._core.runner import run
from . import processes

#: Restarting one of these kills jobs or takes the fabric down, so nothing may do it unasked.
PROTECTED = (
    "containerd",
    "crio",
    "docker",
    "kubelet",
    "munge",
    "nvidia-dcgm",
    "nvidia-fabricmanager",
    "nvidia-imex",
    "nvidia-persistenced",
    "openibd",
    "opensm",
    "slurmctld",
    "slurmd",
)

KUBELETS = ("kubelet", "k3s-agent", "k3s-server", "kubelite")

#: What a node can be to the others.
NFS_SERVER, SLURM_CONTROLLER, CONTROL_PLANE = "an NFS server", "a Slurm controller", "a Kubernetes control plane"
_SERVERS = {
    **dict.fromkeys(("slurmctld", "slurmdbd"), SLURM_CONTROLLER),
    **dict.fromkeys(("kube-apiserver", "k3s-server", "k8s-dqlite", "etcd"), CONTROL_PLANE),
}
EXPORTS = "/var/lib/nfs/etab"
#: A server that is down for the moment is still one of a quorum. An agent's units have other names.
SERVER_UNITS = tuple(f"/etc/systemd/system/multi-user.target.wants/{name}.service" for name in ("k3s", "rke2-server"))
#: MicroK8s runs all of Kubernetes as kubelite, and makes this file on a node that has joined as a worker only.
MICROK8S_WORKER = "/var/snap/microk8s/current/var/lock/clustered.lock"

_REPLACED = re.compile(r" (/(?:usr|lib|lib64|opt)/\S+) \(deleted\)$", re.MULTILINE)


@dataclass(frozen=True)
class Service:
    active: bool
    #: Programs and libraries that it has mapped, and that an update has since replaced.
    replaced_files: list[str]
    #: It is enabled, and is neither running nor starting.
    has_died: bool = False


def probe() -> dict[str, Service]:
    """The protected services that exist on this node."""
    units = systemd.units([f"{name}.service" for name in PROTECTED])
    return {
        name: Service(
            unit.active,
            replaced_files(unit.main_pid) if unit.main_pid else [],
            unit.enabled and not (unit.active or unit.starting) and systemd.is_enabled_on_disk(f"{name}.service"),
        )
        for name, unit in zip(PROTECTED, units.values())
        if unit.exists
    }


def shared() -> list[str]:
    """What the node serves to others, whether or not the inventory says so."""
    running = {process.name for process in processes.running()}
    found = [service for name, service in _SERVERS.items() if name in running]
    if any(map(os.path.lexists, SERVER_UNITS)) or ("kubelite" in running and not os.path.exists(MICROK8S_WORKER)):
        found.append(CONTROL_PLANE)
    if peek(EXPORTS):
        found.append(NFS_SERVER)
    return list(dict.fromkeys(found))


def runs_subnet_manager() -> bool:
    return any(process.name == "opensm" for process in processes.running())


def replaced_files(pid: int) -> list[str]:
    """In a child, since reading the map of a process that is stuck in the driver blocks."""
    return sorted(set(_REPLACED.findall(run(["cat", f"/proc/{pid}/maps"], 5).stdout)))
