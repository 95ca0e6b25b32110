"""Which of our packages may go. No I/O."""

from __future__ import annotations

from typing import Collection, Mapping

from .._platform.model import Installed, Package, Relation


def staying(ours: Collection[str], installed: Mapping[str, Installed], kept: Mapping[str, str]) -> dict[str, str]:
    """For each of our installed packages that must stay, why. `kept` has those that stay for a reason of their own."""
    reasons = {name: why for name, why in kept.items() if name in ours and name in installed}
    providers: dict[str, list[str]] = {}
    for name, item in sorted(installed.items()):
        for offered in (item.package.name.partition(":")[0], *(offer.name for offer in item.package.provided())):
            providers.setdefault(offered, []).append(name)

    def fulfilling(need: Relation, architecture: str) -> list[str]:
        names = [name for name in providers.get(need.name, ()) if _native(installed[name].package).fulfils(need)]
        # A library has to be of its user's architecture, and a program need not.
        return [name for name in names if name.partition(":")[2] == architecture] or names

    queue = [(name, name) for name in sorted(installed) if name not in ours or name in reasons]
    while queue:
        name, root = queue.pop()
        for group in installed[name].package.dependencies():
            choices = [other for need in group for other in fulfilling(need, name.partition(":")[2])]
            if choices and all(other in ours and other not in reasons for other in choices):
                reasons[choices[0]] = f"{root} needs it"
                queue.append((choices[0], root))
    return reasons


def _native(package: Package) -> Package:
    return Package(package.name.partition(":")[0], package.version, provides=package.provides)
