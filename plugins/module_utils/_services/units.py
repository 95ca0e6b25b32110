"""Enabling and starting units, with check mode and diff, and without a systemd reload under a job."""

from __future__ import annotations

from typing import Sequence

from .._core import systemd
from .._core.errors import GpufleetError
from .._core.files import Changes
from .._core.plan_items import RELOAD
from .._guard.local import who_is_hurt
from .._guard.model import Act

_START_TIMEOUT_S = 600


def keep_running(names: Sequence[str], changes: Changes, start: bool = True) -> None:
    """Enables the units and, with `start`, starts those that are stopped."""
    for name, unit in systemd.units(names).items():
        if not unit.exists:
            # Its package is pending, or in check mode still to be installed.
            continue
        if unit.masked:
            raise GpufleetError(f"{name} is masked, and this node needs it.", f"Run `systemctl unmask {name}`.")
        if not unit.enabled and not systemd.is_enabled_on_disk(name):
            changes.note(name, "disabled", "enabled")
            if not changes.check_mode:
                systemd.systemctl("enable", "--no-reload", "--", name).check(f"enable {name}")
        if start and not unit.active:
            changes.note(name, "stopped", "started", "start")
            if not changes.check_mode:
                # Its package may have tried to start it too early, and used up its start limit.
                systemd.systemctl("reset-failed", "--", name)
                if not systemd.systemctl("start", "--", name, timeout_s=_START_TIMEOUT_S).ok:
                    raise GpufleetError(f"{name} did not start:\n{systemd.journal_tail(name)}")


def left_on(names: Sequence[str]) -> list[str]:
    """Those of the units that run, or that the next boot would start."""
    found = systemd.units(names).items()
    return [
        name
        for name, unit in found
        if unit.active or unit.starting or (unit.exists and systemd.is_enabled_on_disk(name))
    ]


def keep_stopped(names: Sequence[str], changes: Changes) -> None:
    """Stops and disables the units. The caller has asked the guard."""
    for name in left_on(names):
        changes.note(name, "running, or enabled", "stopped and disabled", "stop")
        if not changes.check_mode:
            systemd.systemctl("stop", "--", name).check(f"stop {name}")
            systemd.systemctl("disable", "--no-reload", "--", name).check(f"disable {name}")


def stop_if_idle(component: str, name: str, changes: Changes) -> bool:
    """For a service that jobs may use, and that has been turned off. False if that has to wait."""
    hurt = who_is_hurt(Act.RESTART) if left_on([name]) else None
    if hurt:
        changes.findings.append(hurt.pending(component, f"stop {name}"))
        return False
    keep_stopped([name], changes)
    return True


def reload_if_idle(changes: Changes) -> str | None:
    """Reloads systemd, or returns why that must wait: a reload can take the GPUs from running containers."""
    jobs = who_is_hurt(Act.RELOAD)
    if jobs:
        return f"{jobs}, and it takes a systemd reload"
    changes.plan(RELOAD)
    if not changes.check_mode:
        systemd.systemctl("daemon-reload").check("reload systemd")
    return None
