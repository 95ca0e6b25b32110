"""Installs the watch, or removes all of it. New units are started without a reload of systemd, so jobs may run."""

from __future__ import annotations

import contextlib
import json
import os
import shutil
from dataclasses import asdict

from .._core import archive, state, systemd
from .._core.errors import GpufleetError
from .._core.files import Changes, read_text, write_text
from .._core.findings import pending
from .._core.plan_items import Item
from .._core.runner import run, system_python
from .._drain import presence
from .._probes import slurm
from .._services import units as services
from . import config as configs
from . import exports, problem_detector, quarantine, schedulers, start, units
from . import verdict as verdicts
from .config import Config

_COMPONENT = "health_watch"
_UNITS_REPLACED = "/run/gpufleet/watch-units-replaced"


def _config_path() -> str:
    return os.path.join(state.DIRECTORY, f"{configs.NAME}.json")


def install(config: Config, offered: archive.Archive, changes: Changes) -> None:
    if not systemd.is_running():
        raise GpufleetError("The watch needs systemd.", "Set health_watch_enabled: false for this node.")
    _remove_exports(changes, unless_as_in=config)
    # First, since a later run knows by this file that there is something to remove.
    text = json.dumps({"format": state.FORMAT, **asdict(config)}, indent=2, sort_keys=True) + "\n"
    changes.file(_config_path(), text, marked=False)
    before = len(changes.diffs)
    offered.install(units.program(), changes)
    has_new_program = len(changes.diffs) > before
    for path, script in units.scripts(system_python()).items():
        changes.file(path, script, 0o755)
    for path, unit in units.unit_files(system_python()).items():
        existed = os.path.exists(path)
        # systemd finds a new unit by itself.
        if changes.file(path, unit) and existed and not changes.check_mode:
            write_text(_UNITS_REPLACED, "")
    _reload_if_needed(changes)
    if changes.check_mode and changes.changed:
        for name, found in systemd.units([units.FOLLOWER, units.TIMER]).items():
            if not found.exists:
                changes.plan(Item("start", name))
            elif found.active and has_new_program and name == units.FOLLOWER:
                changes.plan(Item("restart", name))
    if has_new_program and not changes.check_mode:
        # Their copies of the old program are about to go.
        for name in (units.FOLLOWER, units.PASS):
            systemd.systemctl("stop", name)
        shutil.rmtree(start.COPIES, ignore_errors=True)
    services.keep_running([units.FOLLOWER, units.TIMER], changes)
    if changes.changed and not changes.check_mode:
        check_now(config)
    # After the first verdict, since the plugin takes a missing one for a failure.
    problem_detector.install(changes)
    if config.action == "drain":
        _check_schedulers(config, changes)


def check_now(config: Config) -> None:
    """So that the last verdict is of the node as it is now."""
    began_s = verdicts.uptime_s()
    # It may have to wait for a pass that has just begun.
    result = run([system_python(), "-IS", units.program(), "check"], 2 * config.lifetime_s)
    if verdicts.load().expires_s < began_s + config.lifetime_s:
        raise GpufleetError(f"The watch gave no verdict: {result.describe()}")


def _reload_if_needed(changes: Changes) -> None:
    names = (units.PASS, units.TIMER, units.FOLLOWER)
    if systemd.needs_reload(names, _UNITS_REPLACED):
        if obstacle := services.reload_if_idle(changes):
            remedy = "Run site.yml again when the node is idle."
            changes.findings.append(pending(_COMPONENT, "use the watch's new units", obstacle, remedy))
        else:
            changes.note_follow_up("systemd", "has the watch's old units", "reloaded", "reload")


def _check_schedulers(config: Config, changes: Changes) -> None:
    """Better to learn now that the watch cannot close the node than at the first fault."""
    found = schedulers.of_this_node(config)
    for scheduler in found:
        try:
            scheduler.check_login()
        except GpufleetError as error:
            changes.findings.append({**quarantine.unreachable(scheduler, error), "status": "fail"})
    if not found:
        changes.findings.append(quarantine.no_scheduler())


def remove(changes: Changes) -> None:
    """A node that is in quarantine stays there, and resume.yml can still return it."""
    if obstacle := _used_by_slurm():
        remedy = "Take the watch's hooks out of slurm.conf, run `scontrol reconfigure`, and run again."
        changes.findings.append(pending(_COMPONENT, "remove the watch", obstacle, remedy))
        return
    files = {**units.unit_files(""), **units.scripts("")}
    running = systemd.units([units.TIMER, units.FOLLOWER]) if changes.check_mode else {}
    changes.plan(*(Item("stop", name) for name, unit in running.items() if unit.active))
    for name in (units.TIMER, units.FOLLOWER, units.PASS):
        if f"{units.FOLDER}/{name}" in filter(os.path.exists, files) and not changes.check_mode:
            systemd.systemctl("disable", "--no-reload", "--now", name).check(f"stop {name}")
            systemd.systemctl("reset-failed", name)
    problem_detector.remove(changes)
    _remove_exports(changes)
    for path in files:
        changes.file(path, None)
    if not changes.check_mode:
        with contextlib.suppress(OSError):
            os.rmdir(units.HOOKS)
    for folder in filter(os.path.exists, (verdicts.FOLDER, os.path.dirname(_config_path()))):
        changes.note(folder, "present", "", "delete")
        if not changes.check_mode:
            shutil.rmtree(folder)


def _used_by_slurm() -> str | None:
    if "slurm" not in presence.detect():
        return None
    shown = slurm.ask("scontrol", "show", "config")
    if not shown.ok:
        return "Slurm did not say whether it still runs the watch's hooks"
    if f"{units.HOOKS}/slurm-" in shown.stdout:
        return "Slurm still runs the watch's hooks, and it drains a node whose prolog is missing"
    return None


def _remove_exports(changes: Changes, unless_as_in: Config | None = None) -> None:
    """A metrics file that is left behind would be served for good."""
    with contextlib.suppress(GpufleetError):
        path = exports.textfile(configs.load())
        if (unless_as_in is None or exports.textfile(unless_as_in) != path) and read_text(path) is not None:
            changes.file(path, None)
