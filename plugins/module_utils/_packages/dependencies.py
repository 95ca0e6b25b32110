"""The dependencies that someone has removed by force from under an installed package. No I/O."""

from __future__ import annotations

from typing import Collection, Iterable, Mapping, Sequence

from .._core.errors import GpufleetError
from .._platform import conventions
from .._platform.index import Index
from .._platform.model import Installed, Relation


def lost(names: Iterable[str], installed: Mapping[str, Installed]) -> list[Sequence[Relation]]:
    """What these packages need and the node has in no version, each with its alternatives."""

    def is_present(name: str) -> bool:
        # A package of another architecture has the key NAME:ARCH.
        return name in installed or any(
            key.startswith(f"{name}:") or item.package.fulfils(Relation(name)) for key, item in installed.items()
        )

    groups = dict.fromkeys(
        group for name in names if name in installed for group in installed[name].package.dependencies()
    )
    return [group for group in groups if not any(is_present(need.name) for need in group)]


def lost_names(names: Iterable[str], installed: Mapping[str, Installed]) -> list[str]:
    return sorted({group[0].name for group in lost(names, installed)})


def to_restore(
    staying: Iterable[str], coming: Collection[str], installed: Mapping[str, Installed], index: Index
) -> list[str]:
    """The packages that `staying` have lost, apart from those that are `coming` anyway."""
    found = set()
    for group in lost(staying, installed):
        by_name = [need.name for need in group if index.offered(need.name)]
        providers = {item.name for need in group for item in index.offered_providers(need)}
        if {*by_name, *providers}.intersection(coming):
            continue
        if not by_name and len(providers) != 1:
            raise GpufleetError(
                f"The dependency {group[0].name} is gone, and {len(providers) or 'no'} packages on offer provide it.",
                f"Install one that does. `{conventions.here().CHECK_DEPENDENCIES_COMMAND}` shows what needs it.",
            )
        found.add(by_name[0] if by_name else providers.pop())
    return sorted(found)
