"""The fields of a settings class. A module fills them from its options, and the controller checks their ranges."""

# pylint: disable=invalid-field-call
from __future__ import annotations

from dataclasses import field, fields
from typing import Any, Mapping


def between(least: int, most: int, default: int | None = None) -> Any:
    """A whole number."""
    return field(default=default, metadata={"between": (least, most)})


def matching(pattern: str, expected: str, default: str | None = None) -> Any:
    """One line of text. `expected` says in words what the pattern allows."""
    return field(default=default, metadata={"matching": (pattern, expected)})


def by_name(settings_class: type[Any], given: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """For each field NAME, the value that `given` has under `prefix` and NAME, if it has that key.

    A field with a range or a pattern keeps its own default for None, which is what an option that is not set holds.
    """
    values = {item: given[prefix + item.name] for item in fields(settings_class) if prefix + item.name in given}
    return {item.name: value for item, value in values.items() if value is not None or not item.metadata}
