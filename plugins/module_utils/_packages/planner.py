"""Simulates a request and refuses a plan that would do harm. Changes nothing on the node."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from typing import Iterable, Sequence

from .._core.errors import GpufleetError
from .._core.findings import Finding, finding
from .._platform import conventions, database, kernel_layout, versions
from .._platform.index import Index
from .._platform.model import Installed, Request, Step, Transaction
from .._platform.transactions import Session
from .._probes import kernels
from . import dependencies, existing, holds, locked
from .existing import ExistingError, needed_by
from .record import Record
from .resolver import not_offered, resolve

#: The name has a release, as a metapackage's does not.
_OF_ONE_KERNEL = re.compile(r"-[0-9]+\.[0-9]+\.[0-9]")


@dataclass(frozen=True)
class Plan:
    #: Member name to version.
    members: dict[str, str]
    steps: list[Step]
    transaction: Transaction
    is_deferred: bool = False
    warnings: Sequence[str] = ()


class OtherSetInterruptedError(GpufleetError):
    """Another set's transaction was cut off, and that set must be finished first."""

    def __init__(self, cause: GpufleetError, other: str) -> None:
        super().__init__(cause.problem, f"The set {other} is half installed. Converge that first.")
        self.other = other


def repository_warnings(warnings: Iterable[str]) -> list[Finding]:
    return [finding("repositories", "warn", conventions.here().MANAGER, found=text) for text in warnings]


def resolve_on_node(request: Request, record: Record, installed: dict[str, Installed], index: Index) -> dict[str, str]:
    index.add_installed((item.package for item in installed.values()), may_stay=not request.offered_only)
    resolved = resolve(replace(request, former=(*request.former, *record.packages)), index)
    kept = existing.keep_newer_parts(request, resolved, record, installed, index)
    return {name: package.version for name, package in kept.items()}


def plan(request: Request, installed: dict[str, Installed], session: Session) -> Plan:
    record = Record.load(request.name)
    resolved = resolve_on_node(request, record, installed, session.index)
    former = {name for name in record.packages if name in installed and name not in resolved}
    leaving = _leaving(request, resolved, former, installed, session.index)
    members = {**{name: installed[name].package.version for name in former - leaving}, **resolved}

    missing = [name for name in request.requires if name not in installed]
    _refuse_unoffered(missing, session.index)
    moving = {
        name: at for name, at in resolved.items() if name not in installed or installed[name].package.version != at
    }
    broken = bool(database.here().unfinished(installed))
    # An interrupted transaction was still bringing its dependencies, and has a repair of its own.
    if not broken:
        missing += dependencies.to_restore(resolved.keys() - moving, {*resolved, *missing}, installed, session.index)
    if not (moving or missing or leaving or broken):
        return Plan(members, [], Transaction({}))
    # Before the simulation, since the package manager's own complaint about such a plan would hide the cause.
    replaced = [Step(name, installed[name].package.version, at) for name, at in moving.items() if name in installed]
    existing.refuse_unasked(request, record, replaced, resolved)
    session.refuse_banned(request.name, moving)
    if moving or broken:
        recommended = (name for name in request.recommends if name not in installed and name not in missing)
        missing += [name for name in recommended if session.index.offered(name)]

    # A 32-bit twin can only be installed at its member's version.
    twins = {name: resolved[_native(name)] for name in installed if ":" in name and _native(name) in moving}
    install = {
        **dict(sorted({**resolved, **twins}.items())),
        **{name: None for name in missing if name not in resolved},
    }
    transaction = Transaction(install, tuple(sorted(leaving)))
    try:
        transaction, steps, warnings = _simulate(
            request, members, transaction, {*resolved}, leaving, installed, session
        )
    except ExistingError:
        raise
    except GpufleetError as error:
        interrupted = [name for name in Record.interrupted() if name != request.name]
        if not interrupted:
            raise
        if moving or missing or leaving:
            raise OtherSetInterruptedError(error, interrupted[0]) from error
        return Plan(members, [], Transaction({}))
    locked.refuse_altered(steps, session)
    gone = {step.name for step in steps if step.after is None}
    members = {name: at for name, at in members.items() if name not in gone}
    return Plan(members, steps, transaction, bool(steps) and _is_deferred(request, resolved), warnings)


def plan_reinstallation(name: str, members: dict[str, str], damaged: Iterable[str], session: Session) -> Plan:
    """For members that have lost files. Nothing else may move."""
    wanted = [Step(package, members[package], members[package]) for package in sorted(damaged)]
    transaction = Transaction({step.name: step.after for step in wanted}, reinstall=True)
    # The package manager may pass over a package that it cannot download, and still succeed.
    steps = session.simulate(name, members, transaction)
    lacking = [f"{step.name} {step.after}" for step in wanted if step not in steps]
    if lacking:
        raise GpufleetError(
            f"{', '.join(lacking)} has missing or altered files, and no repository offers it any more.",
            "Install it again from a copy of its package, or choose a version that is offered.",
        )
    others = [step.name for step in steps if step not in wanted]
    if others:
        problem = f"Refused: restoring the files of {name} would also change {', '.join(others)}."
        raise GpufleetError(problem, f"See `{conventions.here().CHECK_DEPENDENCIES_COMMAND}`.")
    locked.refuse_altered([replace(step, before=None) for step in steps], session)
    return Plan(members, steps, transaction)


def _simulate(
    request: Request,
    members: dict[str, str],
    transaction: Transaction,
    resolved: set[str],
    leaving: set[str],
    installed: dict[str, Installed],
    session: Session,
) -> tuple[Transaction, list[Step], list[str]]:
    repairs: list[Step] = []
    try:
        steps = session.simulate(request.name, members, transaction)
    except GpufleetError:
        # Once one package's dependencies are unmet, as after an interruption, apt resolves no others by itself.
        repairs = [step for step in session.repair() if step.after and step.name not in {*resolved, *leaving}]
        if not repairs and not database.here().unfinished(installed):
            raise
        transaction = replace(transaction.with_versions({step.name: step.after for step in repairs}), repair=True)
        steps = session.simulate(request.name, members, transaction)
    transaction, steps, warnings = locked.follow(request.name, members, transaction, steps, session)
    existing.refuse_unasked(request, Record.load(request.name), steps, resolved)
    _refuse_harm(request, steps, repairs, resolved, leaving, installed)
    return transaction, steps, warnings


def plan_among(
    request: Request, all_requests: Iterable[Request], installed: dict[str, Installed], session: Session
) -> Plan | None:
    """None for a set that cannot be simulated until another of the same run has been finished."""
    try:
        return plan(request, installed, session)
    except OtherSetInterruptedError as error:
        if all(other.name != error.other for other in all_requests):
            raise
        return None


def _native(name: str) -> str:
    return name.partition(":")[0]


def _is_deferred(request: Request, resolved: dict[str, str]) -> bool:
    releases = {versions.upstream(resolved[item.name]) for item in request.packages if item.version}
    return bool(request.defer) and request.defer.get("unless_release") not in releases


def _leaving(
    request: Request, resolved: dict[str, str], former: set[str], installed: dict[str, Installed], index: Index
) -> set[str]:
    """The packages to remove: `absent`, the parts of the set that only they use, and an exclusive set's old members."""
    absent = {name for name in request.absent if name in installed}
    if absent & set(resolved):
        raise GpufleetError(f"{', '.join(sorted(absent & set(resolved)))} cannot be both in the set and absent.")

    def is_part(name: str) -> bool:
        return name in former or bool(
            request.governs == "origin" and request.origin and index.offered(name, request.origin)
        )

    parts = {name for name in needed_by(absent, installed) if is_part(name)}
    unused = ((parts | former) if request.exclusive else parts) - set(resolved) - absent
    staying = set(installed) - unused - absent - set(resolved) - set(request.related)
    kept = needed_by(staying, installed) if absent else set()
    return absent | (unused - kept - set(request.requires))


def _refuse_unoffered(names: list[str], index: Index) -> None:
    unoffered = [name for name in names if not index.offered(name)]
    prefixes = kernel_layout.here().HEADERS_PREFIX
    if any(name.startswith(prefixes) for name in unoffered):
        others = [name for name in index.names() if name.startswith(prefixes) and _OF_ONE_KERNEL.search(name)]
        offered = f" The newest that are: {', '.join(versions.newest_first(others)[:3])}." if others else ""
        raise GpufleetError(
            f"The kernel headers are missing: {', '.join(unoffered)} is neither installed nor offered.{offered}",
            conventions.here().MISSING_HEADERS_REMEDY,
        )
    if any(name.startswith(kernel_layout.here().EXTRA_MODULES_PREFIX) for name in unoffered):
        raise GpufleetError(
            f"The kernel lacks modules that this node needs, and {', '.join(unoffered)} is not offered.",
            "Boot a kernel that the repositories offer, or one that has the InfiniBand and NFS modules.",
        )
    if unoffered:
        raise GpufleetError("\n".join(not_offered(name, "", "", index) for name in unoffered))


def _refuse_harm(
    request: Request,
    steps: list[Step],
    repairs: list[Step],
    resolved: set[str],
    leaving: set[str],
    installed: dict[str, Installed],
) -> None:
    removed = {_native(step.name) for step in steps if step.after is None}
    touched = {step.name for step in steps if step.before != step.after}
    # Finishing what another set began follows that set's pins, so neither its holds nor `forbidden` apply.
    added = {step.name for step in steps if step.after and step.before != step.after and step not in repairs}
    touched -= {step.name for step in repairs} & {name for other in Record.names() for name in holds.owned(other)}
    # The kernel policy holds the signed modules' metapackage against updates. A change of driver takes it along.
    touched -= holds.owned(holds.KERNEL_POLICY).intersection(request.related, removed | resolved)
    theirs = touched & holds.foreign(request.name, installed)
    kernel = {name for release in kernels.in_use() for name in kernel_layout.here().package_names(release)}
    for names, problem, remedy in (
        (
            removed & kernel,
            "would remove packages of the running kernel, or of the one that boots next",
            "Choose versions that do not conflict with the kernel.",
        ),
        (
            theirs,
            "would move packages that someone else holds",
            f"If they may move, run `{conventions.here().UNHOLD_COMMAND} {' '.join(sorted(theirs))}`. "
            "To keep them, list their component in gpufleet_unmanaged.",
        ),
        (
            removed - leaving - set(request.related),
            "would remove packages that are not part of it",
            "Remove them yourself if they may go, or keep the version that they need.",
        ),
        (
            {name for name in added if any(re.fullmatch(pattern, name) for pattern in request.forbidden)},
            "would install or change packages that it must leave alone",
            "Choose a version that does not depend on them.",
        ),
    ):
        if names:
            raise GpufleetError(f"Refused: the plan for {request.name} {problem}: {', '.join(sorted(names))}.", remedy)
