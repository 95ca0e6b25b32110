"""The settings that name a runfile or an archive."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from ...module_utils.runfiles.trees import PREFIX
from . import values


def _file(given: Mapping[str, Any], *optional: str) -> dict[str, str]:
    if not {"url", "sha256"} <= set(given) <= {"url", "sha256", *optional}:
        raise ValueError(
            f"a mapping with a url and a sha256{''.join(f', and optionally a {name}' for name in optional)}"
        )
    checksum, place = str(given["sha256"]).strip().lower().removeprefix("sha256:"), values.text(given["url"])
    if not re.fullmatch("[0-9a-f]{64}", checksum):
        raise ValueError("a sha256 of the 64 digits that `sha256sum` prints")
    found = {"url": Path(place).as_uri() if place.startswith("/") else values.url(place), "sha256": checksum}
    if "prefix" in given:
        found["prefix"] = values.text(given["prefix"]).rstrip("/")
        if not re.fullmatch(PREFIX, found["prefix"]):
            raise ValueError("a prefix of two folders or more, of letters, digits and _.+-, which the installers need")
    return found


def cuda_toolkits(value: Any) -> list[dict[str, str]]:
    toolkits: dict[str, dict[str, str]] = {}
    for item in [] if values.is_none(value) else values.items(value):
        entry = dict(item) if isinstance(item, Mapping) else {"version": item}
        version, state = entry.pop("version", None), str(entry.pop("state", "present"))
        if state not in ("present", "absent") or (entry and "url" not in entry):
            raise ValueError(
                "versions, or mappings with a version and a state of present or absent, or a runfile's url"
            )
        toolkit = {"version": values.cuda_version(version), "state": state, **(_file(entry, "prefix") if entry else {})}
        minor = values.cuda_minor(toolkit["version"])
        if toolkits.setdefault(minor, toolkit) != toolkit:
            raise ValueError(f"one entry for CUDA {minor}, whose releases share one folder")
    return list(toolkits.values())


def _archive(value: Any) -> dict[str, str]:
    given = values.mapping(value)
    state = str(given.pop("state", "present"))
    if state not in ("present", "absent"):
        raise ValueError("a state of present or absent")
    return {**_file(given, "prefix"), "state": state}


def _replacement(value: Any) -> bool | dict[str, str]:
    if isinstance(value, Mapping) or str(value).lstrip().startswith("{"):
        return _file(values.mapping(value))
    return values.boolean(value)


CONVERTERS: dict[str, Callable[[Any], Any]] = {
    "cuda_versions": cuda_toolkits,
    "cudnn_archive": _archive,
    "nvidia_driver_runfile": lambda value: _file(values.mapping(value)),
    "nvidia_driver_replace_runfile": _replacement,
}
