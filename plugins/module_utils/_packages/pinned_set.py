"""Brings one package set to its request: pin, install in one transaction, hold, confirm."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Callable, Iterable, Mapping, Sequence, cast

from .._core import plan_items
from .._core.errors import GpufleetError
from .._core.files import Changes
from .._core.findings import Run, pending
from .._guard.local import by_replacing_software, who_is_hurt
from .._guard.model import Act
from .._platform import conventions, database, package_files, pins, transactions
from .._platform.model import Installed, Request, Step
from .._platform.sources import Sources
from .._platform.transactions import Session
from . import build_log, holds, integrity, offline, ownership
from .planner import Plan, plan, plan_reinstallation, repository_warnings
from .record import Record

_WHEN_IDLE = "Run site.yml again when the node is idle."


@dataclass
class PinnedSet:
    request: Request
    sources: Sources
    changes: Changes
    lock_timeout_s: float
    #: Why a transaction must wait whatever the node is doing, and how to get it done; or None.
    objection: Callable[[Sequence[Step]], tuple[str, str, Run] | None] | None = None

    def converge(self) -> dict[str, Any]:
        name, packages = self.request.name, database.here()
        self.sources.refuse_offline_change(self.changes.check_mode)
        record = Record.load(name)
        if self.request.released:
            return self._release()
        if self.request.refuse and not self.sources.offline:
            raise GpufleetError(self.request.refuse.get("reason", ""), self.request.refuse.get("remedy", ""))
        if record.settles(self.request, packages.installed()):
            return self._restore(record)
        if self.sources.offline:
            return self._compare(record)
        if not self.changes.check_mode:
            # Whoever has the lock is changing what the plan would be based on.
            packages.wait_for_lock(self.lock_timeout_s)
        if unfinished := packages.unfinished(packages.installed()):
            jobs = who_is_hurt(Act.REPLACE)
            if jobs:
                work = f"finish an interrupted {conventions.here().INSTALLER}"
                return self._put_off(record, [], work, str(jobs), _WHEN_IDLE)
            self._note_unfinished(unfinished)
            if not self.changes.check_mode:
                # What our own failed transaction left is up to the next one, so a build that fails runs only once.
                packages.finish_interrupted(retried=record.packages)
        with transactions.here().session(self.sources) as session:
            self.changes.findings += repository_warnings(session.warnings)
            result = self._follow_plan(record, plan(self.request, packages.installed(), session), session)
        if result["pending"] or self.changes.check_mode:
            return result
        restored = self._restore(Record.load(name))
        return {**restored, "steps": [*result["steps"], *restored["steps"]]}

    def _restore(self, record: Record) -> dict[str, Any]:
        """For a set that has its versions: installs again each member that has lost files."""
        # An upgrade has only the packages that it has staged.
        found = {} if self.sources.staged else integrity.survey(record.packages)
        damaged = {name: files for name, files in found.items() if files.is_damaged}
        if not self.changes.check_mode:
            integrity.remember({name: files for name, files in found.items() if name not in damaged})
        if damaged and not self.sources.offline:
            with transactions.here().session(self.sources) as session:
                planned = plan_reinstallation(self.request.name, record.packages, damaged, session)
                result = self._follow_plan(record, planned, session)
        else:
            result = self._keep(record.packages)
        for name, files in () if result["pending"] else damaged.items():
            self.changes.note(f"files of {name}", files.describe(), "as the package has them", act=None)
        return result

    def _compare(self, record: Record) -> dict[str, Any]:
        installed = database.here().installed()
        if unfinished := database.here().unfinished(installed):
            self._note_unfinished(unfinished)
        steps = offline.differences(self.request, record, installed)
        note_steps(steps, self.changes)
        return self._keep(offline.members(self.request, record, installed), steps)

    def _release(self) -> dict[str, Any]:
        result = self._keep({})
        if not self.changes.check_mode:
            Record.forget(self.request.name)
        return result

    def _note_unfinished(self, unfinished: Sequence[str]) -> None:
        self.changes.note(conventions.here().INSTALLER, f"unfinished: {', '.join(unfinished)}", "finished")

    def _follow_plan(self, record: Record, planned: Plan, session: Session) -> dict[str, Any]:
        if planned.is_deferred:
            reason, remedy = self.request.defer.get("reason", ""), self.request.defer.get("remedy", "")
            next_run = cast("Run | None", self.request.defer.get("next_run"))
            return self._put_off(record, planned.steps, self._summary(planned), reason, remedy, next_run)
        objection = self.objection(planned.steps) if self.objection else None
        if objection:
            return self._put_off(record, planned.steps, self._summary(planned), *objection)
        conflict = self._conflict_with_jobs(planned, session)
        if planned.steps and not conflict and not self.changes.check_mode:
            database.here().wait_for_lock(self.lock_timeout_s)
            session.download(self.request.name, planned.members, planned.transaction)
            # A download takes minutes, and a job may have started meanwhile.
            conflict = self._conflict_with_jobs(planned, session)
        if conflict:
            return self._put_off(record, planned.steps, self._summary(planned), *conflict)

        if self.changes.check_mode:
            note_steps(planned.steps, self.changes, session.download_bytes(planned.steps))
            return self._keep(planned.members, planned.steps)
        note_steps(planned.steps, self.changes)
        if not planned.transaction.is_empty:
            self._transact(record, planned, session)
        considered = {*self.request.related, *self.request.locked, *(step.name for step in planned.steps)}
        outsiders = considered - set(planned.members)
        result = self._keep(planned.members, planned.steps)
        Record(self.request.identity(), planned.members, sorted(outsiders)).save(self.request.name)
        return result

    def _conflict_with_jobs(self, planned: Plan, session: Session) -> tuple[str, str] | None:
        """Why the steps must wait, and the remedy."""
        is_watched = self.request.running_programs == "wait"
        replaced = [step.name for step in planned.steps if step.before is not None and is_watched]
        paths = [path for name in replaced for path in package_files.here().runnable(name)]
        jobs = by_replacing_software(paths, self.request.running_programs) if planned.steps else None
        if not jobs:
            return None
        remedy = jobs.remedy if "software_user" in jobs.kinds else _WHEN_IDLE
        for step in planned.steps:
            if step.before is not None:
                return f"{jobs}, and {step.name} would be {'replaced' if step.after else 'removed'}", remedy
        effect = session.side_effect(planned.steps)
        return (f"{jobs}, and {effect}", remedy) if effect else None

    def _transact(self, record: Record, planned: Plan, session: Session) -> None:
        name = self.request.name
        either = {**record.packages, **planned.members}
        ownership.claim(planned.steps)
        Record(packages=either).save(name)
        pins.here().pin(name, planned.members, self.changes)
        try:
            result = session.install(planned.transaction, self.lock_timeout_s)
            if not result.ok:
                raise GpufleetError(
                    f"Could not install the set {name}. {build_log.describe(result)}\n",
                    "Remove the cause, or choose another version, and run again: the run picks up from here.",
                )
            confirm(planned.members, database.here().installed())
            fresh = {step.name: planned.members[step.name] for step in planned.steps if step.name in planned.members}
            integrity.remember(integrity.survey(fresh))
        except GpufleetError:
            # A package may lose its hold as it is unpacked.
            holds.converge(name, either, self.changes, self.lock_timeout_s)
            raise

    def _keep(self, members: dict[str, str], steps: Iterable[Step] = ()) -> dict[str, Any]:
        """Pins and holds the members."""
        pins.here().pin(self.request.name, members, self.changes)
        self.changes.findings += pins.here().overrides(self.request.name, members)
        holds.converge(self.request.name, members, self.changes, self.lock_timeout_s)
        return {"packages": members, "steps": [vars(step) for step in steps], "pending": False}

    def _put_off(
        self, record: Record, steps: list[Step], work: str, reason: str, remedy: str, next_run: Run | None = None
    ) -> dict[str, Any]:
        """Leaves the packages alone, but held, so that no background update does what we would not."""
        installed = database.here().installed()
        roots = (item.name for item in self.request.packages)
        members = {
            name: installed[name].package.version
            for name in (*record.packages, *roots, *self.request.related, *self.request.absent)
            if name in installed
        }
        holds.converge(self.request.name, members, self.changes, self.lock_timeout_s)
        self.changes.findings.append(pending(self.request.name, work, reason, remedy, next_run))
        return {"packages": members, "steps": [vars(step) for step in steps], "pending": True}

    def _summary(self, planned: Plan) -> str:
        named = [item.name for item in self.request.packages]
        first = min(planned.steps, key=lambda step: named.index(step.name) if step.name in named else len(named))
        verb = "reinstall" if first.before == first.after else "install"
        work = f"{verb} {first.name} {first.after}" if first.after else f"remove {first.name}"
        others = len(planned.steps) - 1
        return f"{work} (and {others} more package {'change' if others == 1 else 'changes'})" if others else work


def note_steps(steps: Sequence[Step], changes: Changes, download_bytes: Mapping[str, int] | None = None) -> None:
    if steps:
        before = {step.name: step.before for step in steps}
        changes.note("packages", _listing(before), _listing({step.name: step.after for step in steps}), act=None)
    for step in steps:
        size = (download_bytes or {}).get(step.name, 0)
        changes.plan(plan_items.of_package(step.name, step.before, step.after, size))


def confirm(members: Mapping[str, str], installed: Mapping[str, Installed]) -> None:
    wrong = [
        f"{name} is {f'{found.package.version} ({found.state})' if found else 'missing'}, not {version}"
        for name, version, found in ((name, version, installed.get(name)) for name, version in members.items())
        if not (found and found.complete and found.package.version == version)
    ]
    if wrong:
        system = conventions.here()
        raise GpufleetError(f"{system.MANAGER} reported success, but {'; '.join(wrong)}.", f"See {system.INSTALL_LOG}.")


def _listing(versions: Mapping[str, str | None]) -> str:
    return "".join(f"{name} {version}\n" for name, version in sorted(versions.items()) if version)
