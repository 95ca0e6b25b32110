"""How a node differs from a package set, by its packages and the set's record alone. No I/O."""

from __future__ import annotations

from typing import Mapping

from .._platform import versions
from .._platform.model import Installed, Request, Step, versions_of
from . import dependencies
from .record import Record

_ANY = "(any version)"


def differences(request: Request, record: Record, installed: Mapping[str, Installed]) -> list[Step]:
    """`after` is the recorded version where the record still stands for the request, and else the one asked for."""
    has = versions_of(installed)
    is_current = record.request == request.identity()
    steps = [
        Step(name, has.get(name), at) for name, at in record.packages.items() if is_current and has.get(name) != at
    ]
    for item in () if is_current else request.packages:
        if item.name not in has or (item.version and not versions.matches(has[item.name], item.version)):
            steps.append(Step(item.name, has.get(item.name), item.version or _ANY))
    steps = [step for step in steps if step.name not in request.locked]
    steps += [
        Step(name, has.get(name), at)
        for name, at in request.locked.items()
        if has.get(name) != at and not record.does_without(name, installed)
    ]
    steps += [Step(name, None, _ANY) for name in request.requires if name not in has]
    # A member that is gone explains what the others lack.
    if all(name in has for name in record.packages):
        steps += [Step(name, None, _ANY) for name in dependencies.lost_names(record.packages, installed)]
    steps += [Step(name, has[name], None) for name in request.absent if name in has]
    return sorted({step.name: step for step in steps}.values(), key=lambda step: step.name)


def members(request: Request, record: Record, installed: Mapping[str, Installed]) -> dict[str, str]:
    """What should be pinned and held. Without a record, only the packages that the request names are known."""
    named = [item.name for item in request.packages if item.name in installed]
    return {**{name: installed[name].package.version for name in named}, **record.packages}
