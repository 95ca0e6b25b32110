"""Simulates an upgrade's transactions, and puts their packages on the node with those that a rollback needs."""

from __future__ import annotations

import os
from dataclasses import replace
from typing import Any, Iterator, Mapping, Sequence

from .._core import plan_items
from .._core.errors import GpufleetError
from .._core.files import sha256
from .._core.plan_items import Item
from .._journal.journal import OPEN, Journal
from .._packages import dependencies, record
from .._packages.planner import Plan, plan_among
from .._platform import database, stage, transactions, upgrades
from .._platform.model import KERNEL_SET, Installed, Request, Step, versions_of
from .._platform.sources import Sources
from .._platform.transactions import Session


def dry_run(requests: Sequence[Request], sources: Sources) -> dict[str, Any]:
    """Uses no network if every set is settled."""
    installed = database.here().installed()
    unsettled = record.unsettled(requests, installed)
    if not unsettled:
        return {"sets": {}, "download_bytes": 0, "unavailable": [], "lost_dependencies": []}
    with transactions.here().session(sources) as session:
        plans = _plans(unsettled, installed, session)
        for_rollback = _needed_for_rollback(plans, installed)
        missing = _gather(for_rollback, session, is_dry_run=True)
        steps = {step.name: step for planned in plans.values() for step in planned.steps}
        size = sum(session.index.offer(step).download_bytes for step in steps.values())
        items = _plan_items(list(steps.values()), for_rollback, session)
    return {
        **plan_items.result(items),
        "sets": {name: {"members": item.members, "steps": list(map(vars, item.steps))} for name, item in plans.items()},
        "download_bytes": size,
        "unavailable": _gather_from_old_sources(missing, sources, is_dry_run=True),
        "lost_dependencies": _lost_dependencies(for_rollback, installed),
    }


def _lost_dependencies(for_rollback: set[tuple[str, str]], installed: Mapping[str, Installed]) -> list[str]:
    """A rollback removes what the upgrade has brought, and could then not install an old package that needs it."""
    if Journal.load().phase in OPEN:
        return []
    return dependencies.lost_names((name for name, _version in for_rollback), installed)


def _plan_items(steps: Sequence[Step], for_rollback: set[tuple[str, str]], session: Session) -> Iterator[Item]:
    """The packages, with what `fill` would download of them and of those that they replace."""
    staged = stage.files()
    for step in steps:
        size = 0 if (step.name, step.after) in staged else session.index.offer(step).download_bytes
        yield plan_items.of_package(step.name, step.before, step.after, size)
    offers = [session.index.exactly(*key) for key in for_rollback.difference(staged, upgrades.here().cached_archives())]
    if size := sum(offer.download_bytes for offer in offers if offer):
        yield Item("download", "the old packages, for a rollback", download_bytes=size)
    if not all(offers):
        yield Item("download", "old packages that only the node's former repositories may offer")


def fill(
    requests: Sequence[Request], sources: Sources, planned: Mapping[str, Any], require_rollback: bool
) -> dict[str, Any]:
    """`planned` is the `sets` of the dry run that the operator was shown."""
    installed = database.here().installed()
    stage.make()
    with transactions.here().session(sources) as session:
        unsettled = record.unsettled(requests, installed)
        plans = _plans(unsettled, installed, session)
        _refuse_surprises(plans, planned)
        for key, path in stage.files().items():
            if not _is_intact(key, path, session):
                os.unlink(path)
        for name, item in plans.items():
            if not item.transaction.is_empty:
                session.stage(name, item.members, item.transaction)
                # The packages of a file: repository are not downloaded, so they are copied.
                _gather({(step.name, step.after) for step in item.steps if step.after}, session, is_dry_run=False)
        missing = _gather(_needed_for_rollback(plans, installed), session, is_dry_run=False)
        session.stage_lists()
    lost = _gather_from_old_sources(missing, sources, is_dry_run=False)
    if lost and require_rollback:
        raise GpufleetError(f"No copy of {', '.join(lost)} is available, so a rollback would be impossible.")
    stage.flush()
    moved = {step.name for name, item in plans.items() for step in _reversible(name, item)}
    # Tools that a role lacked stay.
    with_members = (item for item in plans.values() if item.members)
    return {
        "moved": sorted(moved),
        "added": sorted({step.name for item in with_members for step in item.steps if not step.before} - moved),
    }


def _plans(requests: Sequence[Request], installed: dict[str, Installed], session: Session) -> dict[str, Plan]:
    """A set that is left out was staged before the interruption."""
    plans = {request.name: plan_among(request, requests, installed, session) for request in requests}
    return {name: item for name, item in plans.items() if item}


def _refuse_surprises(plans: Mapping[str, Plan], planned: Mapping[str, Any]) -> None:
    """A rollout takes hours, and the last node must get what the canary got."""
    for name, item in plans.items():
        shown = planned.get(name, {}).get("members", {})
        others = [
            f"{step.name} {step.after}"
            for step in item.steps
            if step.name in item.members and shown.get(step.name) != step.after
        ]
        if others:
            raise GpufleetError(f"The node would now get {others[0]}, which the plan did not show.", "Run it again.")


def _reversible(name: str, planned: Plan) -> list[Step]:
    """A dependency such as the C library is not downgraded again."""
    return [
        step
        for step in planned.steps
        if step.name in planned.members or not step.after or (name == KERNEL_SET and not step.before)
    ]


def _needed_for_rollback(plans: Mapping[str, Plan], installed: Mapping[str, Installed]) -> set[tuple[str, str]]:
    journal = Journal.load()
    before = journal.installed if journal.phase in OPEN else versions_of(installed)
    steps = (step for name, item in plans.items() for step in _reversible(name, item))
    return {(step.name, before[step.name]) for step in steps if before.get(step.name) not in (None, step.after)}


def _is_intact(key: tuple[str, str], path: str, session: Session) -> bool:
    """After a power cut a file may have the right size and the wrong content, which apt does not notice."""
    offer = session.index.exactly(*key)
    return not (offer and offer.sha256) or offer.sha256 == sha256(path)


def _gather(wanted: set[tuple[str, str]], session: Session, is_dry_run: bool) -> set[tuple[str, str]]:
    """Returns what is neither on the node nor offered. A cached archive was checked when it was downloaded."""
    cached, missing = upgrades.here().cached_archives(), set()
    for key in sorted(wanted.difference(stage.files())):
        offer = session.index.exactly(*key)
        if not offer and key not in cached:
            missing.add(key)
        elif not is_dry_run:
            for path in (
                [cached[key]]
                if key in cached and _is_intact(key, cached[key], session)
                else session.archives([Step(key[0], None, key[1])])
            ):
                stage.keep(path)
    return missing


def _gather_from_old_sources(wanted: set[tuple[str, str]], sources: Sources, is_dry_run: bool) -> list[str]:
    """Each release of an OFED has a repository of its own, and the node still has the old one's entry."""
    if wanted and sources.repositories:
        with transactions.here().session(replace(sources, repositories=(), components=None)) as session:
            wanted = _gather(wanted, session, is_dry_run)
    return [f"{name} {version}" for name, version in sorted(wanted)]
