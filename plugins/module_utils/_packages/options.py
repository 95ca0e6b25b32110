"""The module options that describe a package set, shared by `pinned_packages` and `packages_info`."""

from __future__ import annotations

from typing import Any, Mapping

from .._guard.model import RUNNING_PROGRAMS
from .._platform.model import Request
from .._platform.sources import REPOSITORY_OPTIONS, Sources

_TEXT = {"type": "str"}
_FLAG = {"type": "bool", "default": False}
_NAMES = {"type": "list", "elements": "str"}

SET_OPTIONS: dict[str, Any] = {
    "name": {"type": "str", "required": True},
    "packages": {"type": "list", "elements": "raw"},
    "version": {"type": "raw"},
    "rules": {
        "type": "dict",
        "options": {
            "origin": {"type": "str"},
            "governs": {"type": "str", "choices": ["release", "origin"], "default": "release"},
            "exclusive": {"type": "bool", "default": True},
            "offered_only": {"type": "bool", "default": False},
            "optional": _NAMES,
            "related": _NAMES,
            "requires": _NAMES,
            "recommends": _NAMES,
            "provided": _NAMES,
            "absent": _NAMES,
            "forbidden": _NAMES,
            "locked": {"type": "dict"},
            **RUNNING_PROGRAMS,
            "defer": {
                "type": "dict",
                "options": dict.fromkeys(("reason", "remedy", "next_run", "unless_release"), _TEXT),
            },
            "refuse": {"type": "dict", "options": {"reason": _TEXT, "remedy": _TEXT}},
            "protect": {
                "type": "dict",
                "options": {"allow": {"type": "str", "choices": ["none", "newer"], "default": "none"}, "remedy": _TEXT},
            },
        },
    },
}

SETS_OPTION: dict[str, Any] = {"type": "list", "elements": "dict", "required": True, "options": SET_OPTIONS}
SOURCES_OPTION: dict[str, Any] = {"type": "dict", "options": {**REPOSITORY_OPTIONS, "locked": _TEXT, "staged": _FLAG}}
LOCK_TIMEOUT_OPTION: dict[str, Any] = {"type": "int", "default": 600}


def read_requests(params: Mapping[str, Any]) -> list[Request]:
    return list(map(Request.from_params, params["sets"]))


def read_sources(params: Mapping[str, Any]) -> Sources:
    return Sources.from_params(params["sources"] or {})
