"""Which schedulers the node belongs to.

Some sites start a scheduler's daemon by hand, so a reboot would leave no sign of it, and the node's drain would never
be lifted. Such a scheduler is therefore on record from the drain until the node is back in service.
"""

from __future__ import annotations

from typing import Collection

from .._core import state, systemd
from .._core.files import Changes
from .._probes import processes, services

_RECORD = "drained-in"
_UNITS = {
    "slurm": ("slurmd",),
    "kubernetes": (
        "kubelet",
        "k3s",
        "k3s-agent",
        "rke2-agent",
        "rke2-server",
        "snap.microk8s.daemon-kubelite",
        "k0sworker",
    ),
}
_PROCESSES = {"slurm": ("slurmd",), "kubernetes": services.KUBELETS}


def _running() -> set[str]:
    found = {process.name for process in processes.running()}
    return {name for name, daemons in _PROCESSES.items() if found.intersection(daemons)}


def _enabled() -> set[str]:
    units = systemd.units([f"{unit}.service" for names in _UNITS.values() for unit in names])
    return {name for name, own in _UNITS.items() if any(units[f"{unit}.service"].enabled for unit in own)}


def _recorded() -> set[str]:
    return set(state.load(_RECORD).get("schedulers", ()))


def detect() -> list[str]:
    """A unit that is enabled counts too: after a power cut the daemon may be down, and the node is still scheduled."""
    found = _running() | _enabled() | _recorded()
    return [name for name in _UNITS if name in found]


def resolve(chosen: Collection[str]) -> list[str]:
    """The schedulers that a value of drain_schedulers stands for."""
    return detect() if "auto" in chosen else [name for name in chosen if name != "none"]


def remember(names: Collection[str], changes: Changes) -> None:
    """Before the node is drained in these."""
    if not changes.check_mode and (by_hand := _running().intersection(names) - _enabled()):
        state.save(_RECORD, {"schedulers": sorted(by_hand | _recorded())})


def awaited(names: Collection[str]) -> list[str]:
    """For each of these whose daemon ran at the drain and has not come back, a sentence that says so."""
    recorded = _recorded().intersection(names)
    return [
        f"{_UNITS[name][0]} ran before the drain, and is not enabled at boot, so start it"
        for name in (sorted(recorded - _running()) if recorded else ())
    ]


def forget(changes: Changes) -> None:
    """Once the node is back in service."""
    if not changes.check_mode:
        state.forget(_RECORD)
