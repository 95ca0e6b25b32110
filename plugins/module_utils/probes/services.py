"""The services that jobs depend on: whether they run, and whether they run on libraries that have been replaced."""

from __future__ import annotations

import re
from dataclasses import dataclass

from .. import systemd
from ..runner import run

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

_REPLACED = re.compile(r" (/(?:usr|lib|lib64|opt)/\S+) \(deleted\)$", re.MULTILINE)


@dataclass(frozen=True)
class Service:
    active: bool
    #: Programs and libraries that it has mapped, and that an update has since replaced.
    replaced_files: list[str]


def probe() -> dict[str, Service]:
    """The protected services that exist on this node."""
    units = systemd.units([f"{name}.service" for name in PROTECTED])
    return {
        name: Service(unit.active, replaced_files(unit.main_pid) if unit.main_pid else [])
        for name, unit in zip(PROTECTED, units.values())
        if unit.exists
    }


def replaced_files(pid: int) -> list[str]:
    """In a child, since reading the map of a process that is stuck in the driver blocks."""
    return sorted(set(_REPLACED.findall(run(["cat", f"/proc/{pid}/maps"], 5).stdout)))
