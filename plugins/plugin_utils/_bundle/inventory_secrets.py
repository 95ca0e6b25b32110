"""The secrets in a host's settings, as they were typed and whether or not the settings are valid."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any

from ...module_utils._bundle import redaction
from ...module_utils._core import credentials
from .._core import values


def find(typed: Mapping[str, Any]) -> set[str]:
    user, password = (str(typed.get(f"repositories_{name}") or "") for name in ("username", "password"))
    found = redaction.of_login(user, password) | redaction.found_in(f"proxy={typed.get('repositories_proxy')}")
    # A setting's own name says nothing: mirror_signing_key is a fingerprint.
    return found.union(*(_within(value, "") for value in typed.values())) - {""}


def _within(value: Any, key: str) -> Iterator[str]:
    with contextlib.suppress(ValueError):
        value = values.structure(value)
    if isinstance(value, Mapping):
        for name, item in value.items():
            yield from _within(item, str(name))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _within(item, key)
    elif value is not None:
        yield from redaction.found_in(f"{key}={value}" if "proxy" in key.lower() else str(value))
        if credentials.is_named_as_one(key.replace("-", "_")):
            yield from redaction.guessed(str(value))
