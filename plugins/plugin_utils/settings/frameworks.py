"""The settings of frameworks that need more than their type."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

from ...module_utils.frameworks.model import Environment
from . import values

FRAMEWORKS = ("pytorch", "tensorflow")


def _release(value: Any) -> str:
    version = values.version(value, "2.13.0")
    if not re.fullmatch(r"[0-9]+\.[0-9]+\.[0-9]+(\.post[0-9]+)?", version):
        raise ValueError('a whole release in quotes, such as "2.13.0". A build goes in cuda')
    return version


def _build(value: Any) -> str:
    word = str(value).strip().lower()
    if word in ("auto", "cpu") or re.fullmatch("cu[0-9]{3}", word):
        return word
    try:
        return "cu" + values.cuda_minor(values.cuda_version(value)).replace(".", "")
    except ValueError:
        raise ValueError("auto, cpu, or a build such as cu128") from None


def _one_of(*words: str) -> Callable[[Any], str]:
    def convert(value: Any) -> str:
        if value not in words:
            raise ValueError(" or ".join(words))
        return str(value)

    return convert


_KEYS: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys((*FRAMEWORKS, "horovod"), _release),
    "cuda": _build,
    "rapids": lambda value: values.version(value, "25.10"),
    "packages": values.texts,
    "manager": _one_of("venv", "conda"),
    "python": lambda value: values.text(value) if str(value).startswith("/") else values.version(value, "3.12"),
    "build_environment": lambda value: dict(line.partition("=")[::2] for line in values.nccl_lines(value)),
    "state": _one_of("present", "absent"),
}


def _environment(name: str, given: Any) -> dict[str, Any]:
    if not isinstance(given, dict) or set(given) - set(_KEYS):
        raise ValueError(f"for {name}, a mapping with any of {', '.join(_KEYS)}")
    entry: dict[str, Any] = {"cuda": "auto", "packages": [], "manager": "venv", "state": "present"}
    for key, value in given.items():
        try:
            entry[key] = _KEYS[key](value)
        except ValueError as error:
            raise ValueError(f"for {key} of {name}, {error}") from None
    Environment(name, requirements=entry["packages"])
    if entry["state"] == "present" and sum(key in entry for key in FRAMEWORKS) != 1:
        raise ValueError(f"for {name}, either pytorch or tensorflow: each brings its own CUDA libraries")
    is_path = entry.setdefault("python", "3.12" if entry["manager"] == "conda" else "/usr/bin/python3").startswith("/")
    if is_path == (entry["manager"] == "conda"):
        raise ValueError(f"for python of {name}, an interpreter's path with venv, or a version with conda")
    return entry


CONVERTERS: dict[str, Callable[[Any], Any]] = {
    "frameworks_environments": lambda value: {
        key: _environment(key, item) for key, item in values.mapping(value).items()
    },
    "frameworks_prefix": values.absolute_path,
    "frameworks_index_url": values.url,
    "frameworks_torch_index_url": values.url,
    "frameworks_all_reduce_mib": values.positive,
    "frameworks_timeout": values.positive,
}
