"""Puts a plan's files in place and restarts the runtime, or else gives it back what it had.

A note is stored before the first write and removed after the restart, so a later run can finish or undo the change.
"""

from __future__ import annotations

import contextlib
import os
from typing import Any, NoReturn

from .._core import runner, state, systemd
from .._core.errors import GpufleetError
from .._core.files import Changes, read_text, write_text
from .._core.plan_items import Item
from . import backups, redact
from .known import PROGRAMS
from .plan import Plan

RESTART_TIMEOUT_S = 300


def claims(runtime: str) -> list[str]:
    return list(state.load(f"containers/{runtime}").get("claims", []))


def text_in_effect(runtime: str, path: str) -> str | None:
    """What the file held before a run wrote it and was interrupted ahead of the restart. None if no run was."""
    file = state.load(f"containers/{runtime}").get("unfinished", {}).get("files", {}).get(path)
    return None if file is None else (file["backup"] and read_text(file["backup"])) or ""


class Rollout:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self._name = f"containers/{plan.runtime}"
        stored = state.load(self._name)
        self._claims: list[str] = stored.get("claims", [])
        self._note: dict[str, Any] = stored.get("unfinished", {})
        self._pid = self._main_pid() if plan.edits or self._note else None
        # A daemon that has started since the note was made has read the files already.
        self._overtaken = bool(self._note) and self._pid not in (None, self._note["pid"])
        if self._overtaken:
            self._note = {}
        self.restarts = (self._pid is not None and bool(plan.edits)) or self._note.get("pid") is not None

    @property
    def has_work(self) -> bool:
        return bool(self.plan.edits or self.restarts)

    def run(self, changes: Changes) -> list[str]:
        """Returns the backups that it made."""
        if self.has_work and not changes.check_mode:
            self._write()
            if self.restarts:
                self._restart()
        if not changes.check_mode and (self._note or self._overtaken):
            state.save(self._name, {"claims": self.plan.claims})
        for edit in self.plan.edits:
            changes.note(edit.path, edit.shown_before, edit.shown_after, "file")
        if self.restarts:
            changes.note_follow_up(self.plan.unit, "running with the old configuration", "restarted", "restart")
        elif self.plan.edits and changes.check_mode and not runner.which(PROGRAMS[self.plan.runtime]):
            changes.plan(Item("restart", self.plan.unit, reason="its package starts it before it is configured"))
        return [file["backup"] for file in self._note.get("files", {}).values() if file["backup"]]

    def _main_pid(self) -> int | None:
        """None unless the unit is active."""
        if not systemd.is_running():
            return None
        unit = systemd.units([self.plan.unit])[self.plan.unit]
        return (unit.main_pid or 0) if unit.active else None

    def _write(self) -> None:
        if not self._note:
            served = self._pid is not None and self.plan.serves()
            self._note = {"pid": self._pid, "served": served, "claims": self._claims, "files": {}}
        for edit in self.plan.edits:
            if edit.path not in self._note["files"]:
                self._note["files"][edit.path] = {"backup": backups.keep(edit.path), "mode": _mode(edit.path)}
        state.save(self._name, {"claims": self.plan.claims, "unfinished": self._note})
        try:
            for edit in self.plan.edits:
                _replace(edit.path, edit.text, edit.mode or _mode(edit.path))
            self.plan.confirm()
        except (GpufleetError, OSError) as error:
            self._restore()
            if self._pid == self._note["pid"]:
                self._close_undone()
            raise GpufleetError(f"{error} The old configuration of {self.plan.runtime} is back in place.") from error

    def _restart(self) -> None:
        failure = self._start()
        if failure:
            self._roll_back(f"{failure}\n{systemd.journal_tail(self.plan.unit)}")

    def _start(self) -> str:
        """Restarts the unit. Returns what went wrong, if anything did."""
        # Docker may start three times a minute, and a bad configuration uses those up, failing its socket too.
        for unit in (self.plan.unit, *(["docker.socket"] if self.plan.runtime == "docker" else [])):
            systemd.systemctl("reset-failed", unit)
        answer = systemd.systemctl("restart", self.plan.unit, timeout_s=RESTART_TIMEOUT_S)
        if not answer.ok:
            return answer.describe()
        if self._main_pid() is None:
            return "It stopped right after starting."
        return "It runs, but its CRI plugin did not load." if self._note["served"] and not self.plan.serves() else ""

    def _roll_back(self, reason: str) -> NoReturn:
        self._restore()
        if self._start():
            # The note stays, so that the next run does not take this for a runtime that was stopped on purpose.
            outcome = "The old one is back in place, but it DOES NOT START with that either."
        else:
            self._close_undone()
            outcome = "It is running again with the old one."
        raise GpufleetError(
            f"{self.plan.unit} did not come back with the new configuration. {outcome}\n"
            + redact.message(reason.strip(), self.plan.secrets)
        )

    def _restore(self) -> None:
        for path, file in reversed(list(self._note["files"].items())):
            backups.keep(path)  # the site may have edited it since an interrupted run
            if file["backup"] is None:
                with contextlib.suppress(FileNotFoundError):
                    os.unlink(os.path.realpath(path))
                continue
            text = read_text(file["backup"])
            if text is None:
                raise GpufleetError(f"Could not restore {path}: its backup {file['backup']} is gone.")
            if text != read_text(path):
                _replace(path, text, file["mode"])

    def _close_undone(self) -> None:
        state.save(self._name, {"claims": self._note["claims"]})


def _mode(path: str) -> int:
    return os.stat(path).st_mode & 0o7777 if os.path.exists(path) else 0o644


def _replace(path: str, text: str, mode: int) -> None:
    old = os.stat(path) if os.path.exists(path) else None
    write_text(path, text, mode)
    if old:
        os.chown(path, old.st_uid, old.st_gid)
