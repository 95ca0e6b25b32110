"""What a set last resolved to. While the node still matches it, there is nothing to ask a repository."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field
from typing import Any, Iterable, Mapping

from .._core import state
from .._platform import database
from .._platform.model import Installed, Request
from . import dependencies


@dataclass(frozen=True)
class Record:
    #: The request's identity; empty while a transaction is under way, so that an interrupted one is planned again.
    request: dict[str, Any] = field(default_factory=dict)
    #: Member name to version.
    packages: dict[str, str] = field(default_factory=dict)
    #: Packages that were considered for the set and left out.
    outsiders: list[str] = field(default_factory=list)

    @classmethod
    def load(cls, name: str) -> Record:
        stored = state.load(f"packages/{name}")
        return cls(stored.get("request", {}), stored.get("packages", {}), stored.get("outsiders", []))

    @staticmethod
    def names() -> list[str]:
        return [name.partition("/")[2] for name in state.names("packages")]

    @classmethod
    def interrupted(cls) -> list[str]:
        """The sets whose transaction has begun and has not ended."""
        return [name for name in cls.names() if not cls.load(name).request]

    @staticmethod
    def forget(name: str) -> None:
        state.forget(f"packages/{name}")

    def save(self, name: str) -> None:
        state.save(f"packages/{name}", asdict(self))

    def does_without(self, name: str, installed: Mapping[str, Installed]) -> bool:
        """Whether a package of the lock was left out because another provides it here."""
        return name in self.outsiders and any(
            offer.name == name
            for item in installed.values()
            if name in item.package.provides
            for offer in item.package.provided()
        )

    def settles(self, request: Request, installed: dict[str, Installed]) -> bool:
        """Whether no package needs to change. Pins and holds still may."""
        return (
            self.request == request.identity()
            and all(name in installed and installed[name].package.version == at for name, at in self.packages.items())
            and all(
                self.packages.get(name) == at or self.does_without(name, installed)
                for name, at in request.locked.items()
            )
            and all(name in installed for name in request.requires)
            and not any(name in installed for name in request.absent)
            and all(name in self.packages or name in self.outsiders for name in request.related if name in installed)
            and not database.here().unfinished(installed)
            and not dependencies.lost(self.packages, installed)
        )


def unsettled(requests: Iterable[Request], installed: dict[str, Installed]) -> list[Request]:
    return [request for request in requests if not Record.load(request.name).settles(request, installed)]
