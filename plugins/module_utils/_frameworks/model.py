"""A Python environment, as the modules take it."""

from __future__ import annotations

import re
from dataclasses import dataclass, field, replace
from typing import Any, Mapping, Sequence, TypedDict

from .._core import credentials
from .._core.download import ACCESS_OPTION, Access
from .._core.errors import GpufleetError
from .._core.fields import by_name
from . import public

NAME = r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}"
_PROJECT = r"[A-Za-z0-9][A-Za-z0-9._-]*(\[[A-Za-z0-9._,-]+\])?"
#: One release, or one file with its checksum. Nothing that pip would take for an option.
REQUIREMENT = rf"{_PROJECT}(==[0-9][A-Za-z0-9.+!]*\*?| @ (https?|file)://[^\s@#]+#sha256=[0-9a-f]{{64}})"

OPTIONS: dict[str, Any] = {
    "environments": {
        "type": "list",
        "elements": "dict",
        "required": True,
        # A URL or a build variable may hold a token.
        "no_log": True,
        "options": {
            "name": {"type": "str", "required": True},
            "state": {"type": "str", "choices": ["present", "absent"], "default": "present"},
            "manager": {"type": "str", "choices": ["venv", "conda"], "default": "venv"},
            "python": {"type": "str", "default": "/usr/bin/python3"},
            "requirements": {"type": "list", "elements": "str", "default": []},
            "extra_index_url": {"type": "str"},
            "build_environment": {"type": "dict", "default": {}},
            "locked": {"type": "list", "elements": "dict", "default": []},
            "defer": {"type": "str"},
        },
    },
    "index_url": {"type": "str"},
    "conda": {"type": "path"},
    "conda_channel": {"type": "str", "default": "conda-forge"},
    "access": ACCESS_OPTION,
}


class Artifact(TypedDict):
    #: pip or conda.
    kind: str
    name: str
    version: str
    url: str
    sha256: str


@dataclass(frozen=True)
class Environment:
    name: str
    state: str = "present"
    manager: str = "venv"
    #: For venv an interpreter, and for conda a version.
    python: str = "/usr/bin/python3"
    requirements: Sequence[str] = ()
    extra_index_url: str | None = None
    build_environment: Mapping[str, str] = field(default_factory=dict)
    #: Every file, from the lock. It takes the place of resolving.
    locked: Sequence[Artifact] = ()
    #: Why it is not to be built yet.
    defer: str | None = None

    def __post_init__(self) -> None:
        if not re.fullmatch(NAME, self.name):
            raise GpufleetError(f"{self.name!r} is not a valid name for an environment.", "Use letters, digits and _.-")
        for requirement in (item for item in self.requirements if not re.fullmatch(REQUIREMENT, item)):
            raise GpufleetError(
                f"The requirement {re.split('[@:/?]', requirement)[0].strip()!r} of {self.name} is not pinned.",
                "Write NAME==VERSION, or NAME @ URL#sha256=CHECKSUM with no login in the URL.",
            )

    def asked(self) -> list[str]:
        """The settings that decide its content, as lines without any secret."""
        built_with = (f"{name}={value}" for name, value in sorted(self.build_environment.items()))
        requirements = sorted(map(public.requirement, self.requirements))
        return public.asked([*requirements, f"{self.manager} {self.python}", *built_with])


@dataclass(frozen=True)
class Tools:
    index_url: str | None = None
    conda: str | None = None
    conda_channel: str = "conda-forge"
    access: Access = field(default_factory=Access)
    running_programs: str | None = None


def read(params: Mapping[str, Any]) -> tuple[list[Environment], Tools]:
    """The query of a requirement's URL moves to the tools, which add it only when they ask that server."""
    given = [Environment(**item) for item in params["environments"]]
    files = filter(None, (public.file_of(text) for item in given for text in item.requirements))
    queries = [{**file, "query": query} for file in files if (query := credentials.query_of(file["url"]))]
    access = Access(**params["access"])
    access = replace(access, queries=[*queries, *access.queries])
    wanted = [replace(item, requirements=list(map(public.requirement, item.requirements))) for item in given]
    return wanted, Tools(**{**by_name(Tools, params), "access": access})


def logins(params: Mapping[str, Any]) -> list[str]:
    given = (params["access"], params.get("sources") or {})
    return [options.get(name) or "" for options in given for name in ("proxy", "username", "password")]
