"""What `gpu_settings` and `gpu_mig` share: check a declaration, apply it unless a job is in the way, and store it."""

from __future__ import annotations

import contextlib
from typing import Any, Callable, Mapping, Sequence

from .._core import archive
from .._core.errors import GpufleetError
from .._core.files import Changes
from .._core.findings import pending
from .._guard.local import who_is_hurt
from .._guard.model import Act
from .._probes import pci
from .._probes.nvidia_smi.properties import Gpu, NoDriverError, Smi
from . import boot_unit, declaration, lock, numbering, records, summary, values, work
from .declaration import Declaration


def options(names: Sequence[str]) -> dict[str, dict[str, Any]]:
    """The argument spec of a module with these values."""
    given = {name: {"type": "raw"} for name in names}
    override = {"gpus": {"type": "raw", "required": True}, **given}
    return {
        **given,
        **archive.OPTIONS,
        "gpus": {"type": "raw", "default": "all"},
        "overrides": {"type": "list", "elements": "dict", "default": [], "options": override},
        "ignored_gpus": {"type": "list", "elements": "str", "default": []},
        "exclusive": {"type": "bool", "default": False},
        "executable": {"type": "str", "default": "nvidia-smi"},
        "timeout": {"type": "int", "default": 120},
        "foreseen": {"type": "bool", "default": False},
    }


def converge(
    kind: work.Kind, converters: Mapping[str, Callable[[Any], Any]], params: Mapping[str, Any], changes: Changes
) -> Mapping[str, Any] | None:
    """Returns the request for the archive, if the node needs it first."""
    ignored = [values.option("ignored_gpus", values.address, item) for item in params["ignored_gpus"]]
    numbers = numbering.in_force() or numbering.detect({}, [gpu.address for gpu in pci.probe().gpus], ignored)
    wanted = declaration.build([params, *params["overrides"]], converters, numbers, ignored)
    if params["timeout"] <= 0:
        raise GpufleetError(f"timeout is {params['timeout']}.", "Give a number of seconds above zero.")
    with lock.held():
        stored = declaration.load(kind.name)
        if not wanted and not (stored and params["exclusive"]):
            return None
        if archive.Archive.from_params(params).must_be_sent(summary.program(), changes.check_mode):
            return archive.REQUEST
        declared = wanted if params["exclusive"] else stored.updated(wanted)
        smi = Smi(params["executable"], params["timeout"])
        try:
            gpus, problems = smi.gpus(kind.fields([wanted, stored]), wanted.ignored)
        except NoDriverError as error:
            _without_driver(kind, stored, declared, str(error), params, changes)
            return None
        # Until it is reverted, what has left the declaration stays in the store, at its default.
        target = wanted.reverting(stored, _names(gpus)) if params["exclusive"] else wanted
        planned = kind.plan(smi, gpus, target)
        problems += [*work.absent(wanted, gpus), *planned.problems]
        if problems:
            raise GpufleetError("\n".join([f"Nothing of {kind.title} was changed.", *problems]))
        changes.findings += planned.findings
        try:
            is_done = not params.get("boot_only") and _apply(planned, params.get("under_jobs", False), changes)
        except GpufleetError:
            if kind.name == declaration.SETTINGS and changes.changed:
                _store(kind, stored.reverting(wanted, _names(gpus)), params, changes)
            # Only the first error is reported.
            with contextlib.suppress(GpufleetError):
                kind.afterwards(changes)
            raise
        has_changed = changes.changed
        _store(kind, declared if is_done or not params["exclusive"] else target, params, changes)
        if has_changed:
            kind.afterwards(changes)
    return None


def _names(gpus: Sequence[Gpu]) -> list[tuple[str, str]]:
    return [gpu.names for gpu in gpus]


def _apply(planned: work.Work, under_jobs: bool, changes: Changes) -> bool:
    def reason_to_wait(step: work.Step) -> str | None:
        if under_jobs and step.only_speed:
            return None
        # Asked before each step: eight GPUs take long enough for a job to arrive.
        jobs = who_is_hurt(Act.RECONFIGURE)
        return str(jobs) or None

    return planned.do(changes, reason_to_wait)


def _without_driver(
    kind: work.Kind, stored: Declaration, declared: Declaration, why: str, params: Mapping[str, Any], changes: Changes
) -> None:
    if changes.check_mode and params["foreseen"]:
        _store(kind, declared, params, changes)
        if declared != stored:
            changes.note(kind.title, why, "as declared", "reconfigure")
        return
    # What could not be validated must not replace what is known to work.
    if params.get("boot_only"):
        _store(kind, declared.updated(stored), params, changes)
    else:
        _store(kind, stored or declared, params, changes)
        remedy = "Reboot the node, then run site.yml again."
        changes.findings.append(pending(work.COMPONENT, f"apply {kind.title}", why, remedy))


def _store(kind: work.Kind, wanted: Declaration, params: Mapping[str, Any], changes: Changes) -> None:
    """The record goes last, since it is what tells a later run that there is something to revert."""
    others = [name for name in (declaration.SETTINGS, declaration.MIG) if name != kind.name]
    is_needed = bool(wanted) or any(map(declaration.load, others))
    boot_unit.converge(changes, is_needed, archive.Archive.from_params(params))
    records.record(changes, kind.name, wanted.document(params["exclusive"] or declaration.is_whole(kind.name)))
