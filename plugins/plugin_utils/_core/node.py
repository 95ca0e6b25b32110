"""Turns what has been through JSON, such as the answer of `node_info`, back into the types that the code takes."""

from __future__ import annotations

import dataclasses
import functools
import types
import typing
from collections.abc import Callable, Mapping
from typing import Any

from ...module_utils._node.node import Node


def load(document: Mapping[str, Any]) -> Node:
    return typing.cast("Node", build(Node, document))


@functools.cache
def _fields(kind: type, with_extras: bool = False) -> dict[str, Any]:
    return typing.get_type_hints(kind, include_extras=with_extras)


def build(kind: Any, value: Any) -> Any:
    """The inverse of `dataclasses.asdict`, for a value that has been through JSON."""
    builder = _builder(kind)
    return value if value is None or builder is None else builder(value)


@functools.cache
def _builder(kind: Any) -> Callable[[Any], Any] | None:
    """None for a type that JSON keeps as it is. Worked out once, since a run builds every node's facts many times."""
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if isinstance(kind, type) and dataclasses.is_dataclass(kind):
        plain = [name for name, hint in _fields(kind).items() if not _builder(hint)]
        nested = {name: hint for name, hint in _fields(kind).items() if name not in plain}
        return lambda value: kind(
            **{name: value[name] for name in plain}, **{name: build(hint, value[name]) for name, hint in nested.items()}
        )
    if origin in (types.UnionType, typing.Union):
        return _builder(arguments[0])
    if origin is dict:
        return lambda value: {str(key): build(arguments[1], item) for key, item in value.items()}
    if origin in (list, tuple):
        return lambda value: origin(build(arguments[0], item) for item in value)
    return None


def conforms(kind: Any, value: Any) -> bool:
    """Whether a value from JSON has the shape of a TypedDict, or of what one is made of."""
    return _checker(kind)(value)


@functools.cache
def _checker(kind: Any) -> Callable[[Any], bool]:
    """Worked out once, since the report of a large fleet has millions of values."""
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if typing.is_typeddict(kind):
        return _fields_checker(kind)
    if origin is typing.Literal:
        return lambda value: value in arguments
    if origin in (types.UnionType, typing.Union):
        options = [_checker(option) for option in arguments]
        return lambda value: any(option(value) for option in options)
    if origin in (dict, list):
        check = _checker(arguments[-1])
        return lambda value: isinstance(value, origin) and all(map(check, value.values() if origin is dict else value))
    accepted = (int, float) if kind is float else kind
    return lambda value: isinstance(value, accepted)


def _fields_checker(kind: Any) -> Callable[[Any], bool]:
    checks = {name: _checker(hint) for name, hint in _fields(kind).items()}
    required = {
        name
        for name, hint in _fields(kind, True).items()
        if name not in kind.__optional_keys__ and typing.get_origin(hint) is not typing.NotRequired
    }
    return lambda value: (
        isinstance(value, dict)
        and required <= value.keys()
        and all(checks[name](item) for name, item in value.items() if name in checks)
    )
