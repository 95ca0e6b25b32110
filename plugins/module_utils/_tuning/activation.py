"""Puts a profile of ours in force, or reverts it, unless that would harm the node or overrule the site."""

from __future__ import annotations

import contextlib
import os
import time
from typing import Any, Mapping, Sequence

from .._core import state, systemd
from .._core.errors import GpufleetError
from .._core.files import Changes, read_text, write_text
from .._core.findings import Status, finding, pending
from .._core.plan_items import RELOAD, Item
from .._packages.update_guard import exempt_from_needrestart
from . import jobs, paths, profiles, side_effects, sysctl_files, tuned
from .profiles import Profile
from .settings import Settings
from .side_effects import Effect
from .tuned import UNIT

#: `installed` and `masked` where that was our doing, the profile's `interfaces`, and how tuned stood `before` us.
_STATE = "tuning-tuned"
_APPLY_TIMEOUT_S = 30
_HARM = "tuned undoes its settings as it restarts, which resets any link whose channels change"


def hold_back(changes: Changes) -> None:
    """The package starts tuned at once, with a profile of its own choice and every side effect. A mask stops that."""
    if tuned.installed_version() or os.path.lexists(paths.TUNED_MASK):
        return
    changes.note(UNIT, "not masked", "masked until its profile is ready")
    if not changes.check_mode:
        state.save(_STATE, {"installed": True, "masked": True})
        os.symlink(os.devnull, paths.TUNED_MASK)


class Activation:
    def __init__(self, settings: Settings, our_sysctl: Mapping[str, str], changes: Changes) -> None:
        self.settings, self.changes = settings, changes
        self.record: dict[str, Any] = state.load(_STATE)
        self.tuned = tuned.probe()
        self.reapplied = self.tuned.reapplied(our_sysctl)
        if self.record.get("masked") and not (os.path.islink(paths.TUNED_MASK) or self.tuned.unit.masked):
            # The site has lifted it, so any later mask is the site's own.
            self._remember(masked=False)

    def converge(self, assumes_tuned: bool) -> None:
        """With `assumes_tuned`, a real run would by now have installed tuned."""
        if self.settings.profile == "none":
            self._revert()
        elif (self.tuned.is_installed or (assumes_tuned and self.changes.check_mode)) and self._may_choose():
            self._put_in_force()

    def _may_choose(self) -> bool:
        obstacle = self.tuned.obstacle(self.record.get("masked", False))
        is_asked_for, lost = self.settings.profile != "auto", self.settings.for_the_profile()
        choice = None if is_asked_for else self.tuned.site_choice(self.record.get("installed", False))
        if obstacle:
            remedy = "Undo that, or set tuning_profile: none."
            self._report("fail" if is_asked_for else "warn", "tuned", "a profile of gpufleet's", obstacle, remedy)
        elif choice:
            remedy = "It is left alone. To replace it, set tuning_profile to compute or roce."
            self._report(
                "warn" if lost else "skip", "tuned", f"{', '.join(lost)} in force" if lost else "", choice, remedy
            )
        return not (obstacle or choice)

    def _put_in_force(self) -> None:
        profile = profiles.fit(self.settings, self.tuned, self.reapplied, self.record.get("interfaces", ()))
        self.changes.findings += profile.findings
        effects, unmet = side_effects.predict(self.reapplied), profile.unmet()
        files = self._files(profile.files)
        is_chosen = (self.tuned.profile, self.tuned.mode) == (profile.name, "manual")
        is_written = all(read_text(path) == text for path, text in files.items())
        if is_chosen and is_written and self.tuned.unit.active and not unmet:
            for effect in (effect for effect in effects if effect.danger):
                self._report("warn", effect.key, effect.before, effect.warning(), effect.remedy())
            self._persist(profile)
            return
        drift = f" ({unmet[0][0].name} is {unmet[0][1]}, not {unmet[0][0]})" if is_chosen and unmet else ""
        if not self._is_safe(f"activate the tuned profile {profile.name}{drift}", effects):
            return
        self.changes.note_follow_up(
            "tuned", self._status(), f"{'restarted' if is_chosen else 'running'} with {profile.name}", act=None
        )
        self.changes.plan(Item("restart" if self.tuned.unit.active else "start", UNIT))
        if self.record.get("masked") or not self.tuned.is_installed:
            self.changes.plan(RELOAD)
        for value, found in unmet:
            self.changes.note(value.name, found, str(value))
        if not self.tuned.is_ours:
            unit = {"active": self.tuned.unit.active, "enabled": self.tuned.unit.enabled}
            self._remember(before={"profile": self.tuned.profile, "mode": self.tuned.mode, **unit})
        self._stop(keeping=profile)
        self._write(files)
        self._choose(profile.name, "manual")
        self._unmask()
        self._start()
        self._persist(profile)
        self._confirm(profile)

    def _revert(self) -> None:
        """Where the site has since chosen a profile, ours stay on disk: theirs may include them."""
        before = self.record.get("before", {})
        if self.tuned.is_ours and self.tuned.is_installed:
            resume = before.get("active", False) and not self.tuned.unit.masked
            effects = side_effects.predict(self.reapplied) if resume else []
            if not self._is_safe(f"revert the tuned profile {self.tuned.profile}", effects):
                return
            self.changes.note(
                "tuned", self._status(), f"running with {before['profile']}" if resume else "stopped", act=None
            )
            if self.tuned.unit.active or resume:
                self.changes.plan(Item("restart" if resume else "stop", UNIT))
            self._stop()
            if self.tuned.settings.get("rollback") == "not_on_exit":
                found = "they stay in force, since tuned-main.conf has rollback = not_on_exit"
                self._report("warn", "the profile's values", "reverted", found, "Reboot the node.")
            self._write(self._files({}))
            if not before.get("enabled"):
                self._set_boot("disable")
            self._choose(before.get("profile", ""), before.get("mode", ""))
            if resume:
                self._start()
        elif self.record.get("masked") and not jobs.put_off(f"unmask {UNIT}", "it takes a reload", self.changes):
            self.changes.note(UNIT, "masked", "disabled")
            self.changes.plan(RELOAD)
            self._unmask()
            if self.tuned.is_installed:
                self._set_boot("disable")
        self.changes.file(paths.NEEDRESTART_DROP_IN, None)

    def _is_safe(self, work: str, effects: Sequence[Effect]) -> bool:
        dangers = [effect for effect in effects if effect.danger]
        self.changes.findings += [pending("tuning", work, effect.warning(), effect.remedy()) for effect in dangers]
        if dangers or jobs.put_off(work, _HARM, self.changes):
            return False
        for effect in effects:
            self.changes.note(f"sysctl {effect.key}", effect.before, effect.after, "reconfigure")
            found = f"tuned applies {effect.file} again as it starts, which makes it {effect.after}"
            self._report("warn", effect.key, effect.before, found, f"To keep {effect.before}, put it in that file.")
        return True

    def _status(self) -> str:
        return f"running with {self.tuned.profile or 'no profile'}" if self.tuned.unit.active else "stopped"

    def _files(self, wanted: Mapping[str, str]) -> dict[str, str | None]:
        """With None for those to remove, also from the folder that tuned read before an upgrade."""
        folders = (paths.TUNED, f"{paths.TUNED}/profiles", self.tuned.folder)
        files: dict[str, str | None] = {f"{folder}/{name}": None for folder in folders for name in profiles.FILES}
        return {**files, **{f"{self.tuned.folder}/{name}": text for name, text in wanted.items()}}

    def _write(self, files: Mapping[str, str | None]) -> None:
        for path, text in files.items():
            is_changed = self.changes.file(path, text, 0o755 if path.endswith(profiles.SCRIPT) else 0o644)
            if is_changed and text is None and not self.changes.check_mode:
                with contextlib.suppress(OSError):
                    os.rmdir(os.path.dirname(path))

    def _stop(self, keeping: Profile | None = None) -> None:
        """tuned goes back to the values that it found. Forwarding, and a limit raised since, must survive that."""
        if self.changes.check_mode or not self.tuned.unit.active:
            return
        limits = [(value, value.live()) for value in (keeping.values if keeping else ()) if value.is_limit]
        switches = {key: sysctl_files.live(key) for key in side_effects.SWITCHES}
        systemd.systemctl("stop", UNIT).check("stop tuned")
        for key, before in switches.items():
            if before and side_effects.danger(key, before, sysctl_files.live(key) or before):
                sysctl_files.write(sysctl_files.path(key), before)
        for value, found in limits:
            if value.is_exceeded_by(found):
                sysctl_files.write(value.pattern, found)

    def _choose(self, profile: str, mode: str) -> None:
        """As tuned-adm does where the daemon is stopped."""
        if not self.changes.check_mode:
            for name, text in (("active_profile", profile), ("profile_mode", mode)):
                write_text(f"{paths.TUNED}/{name}", text and f"{text}\n")

    def _unmask(self) -> None:
        if self.record.get("masked") and not self.changes.check_mode:
            if os.path.islink(paths.TUNED_MASK):
                os.unlink(paths.TUNED_MASK)
            systemd.systemctl("daemon-reload").check("reload systemd")
            self._remember(masked=False)

    def _start(self) -> None:
        if not self.changes.check_mode:
            systemd.systemctl("reset-failed", UNIT)
            if not systemd.systemctl("start", UNIT).ok:
                raise GpufleetError(f"tuned did not start:\n{systemd.journal_tail(UNIT)}")

    def _set_boot(self, verb: str) -> None:
        if not self.changes.check_mode:
            systemd.systemctl(verb, "--no-reload", UNIT).check(f"{verb} tuned")

    def _persist(self, profile: Profile) -> None:
        """Makes the profile last. needrestart would restart tuned after each update of Python, under a job or not."""
        exempt_from_needrestart(paths.NEEDRESTART_DROP_IN, [UNIT], self.changes)
        if not self.tuned.unit.enabled:
            self.changes.note(UNIT, "disabled", "enabled")
            self._set_boot("enable")
        self._remember(interfaces=[] if self.settings.interfaces else profile.interfaces)

    def _confirm(self, profile: Profile) -> None:
        """tuned reports itself started before it has applied anything, and only logs what it could not apply."""
        if self.changes.check_mode:
            return
        deadline = time.monotonic() + _APPLY_TIMEOUT_S
        while (unmet := profile.unmet()) and time.monotonic() < deadline:
            time.sleep(0.2)
        for value, found in unmet:
            remedy = "See /var/log/tuned/tuned.log on the node, and look for another service that sets it."
            self._report("fail", value.name, str(value), f"{found or 'nothing'}, with {profile.name} active", remedy)

    def _remember(self, **facts: Any) -> None:
        self.record.update(facts)
        if not self.changes.check_mode:
            state.save(_STATE, self.record)

    def _report(self, status: Status, subject: str, expected: str, found: str, remedy: str) -> None:
        self.changes.findings.append(finding("tuning.tuned", status, subject, expected, found, remedy))
