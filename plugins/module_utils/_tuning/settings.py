"""What the site asks of tuning. The controller and the module check it with the same functions."""

from __future__ import annotations

import re
from dataclasses import dataclass, field, replace
from typing import Any, Iterable, Mapping

from .._core.errors import GpufleetError
from .._core.fields import between, by_name
from .sysctl_files import canonical

#: The least that each limit may be. Far less, and no login can start a shell, root's included.
_LIMITS = {"nofile": 1024, "nproc": 1024, "stack": 1024, "core": 0}
UNLIMITED = "unlimited"
#: The variables that only the RoCE profile carries out.
FOR_ROCE = ("tuning_interfaces", "tuning_queue_length", "tuning_channels")
#: Those of the module host_tuning that become the fields of `Settings`.
OPTIONS: dict[str, Any] = {
    "profile": {"type": "str", "choices": ["auto", "compute", "roce", "none"], "default": "auto"},
    "governor": {"type": "str"},
    "transparent_hugepages": {"type": "str", "choices": ["always", "madvise", "never"]},
    "interfaces": {"type": "list", "elements": "str", "default": []},
    "queue_length": {"type": "int"},
    "channels": {"type": "int"},
    "sysctl": {"type": "dict", "default": {}},
    "limits": {"type": "dict", "default": {}},
}


@dataclass(frozen=True)
class Settings:
    profile: str = "auto"
    #: None asks for the profile's default, and "none" for nothing.
    governor: str | None = None
    transparent_hugepages: str | None = None
    #: Empty for the RoCE interfaces that the node has.
    interfaces: list[str] = field(default_factory=list)
    queue_length: int | None = between(1, 1_000_000)
    channels: int | None = None
    #: In these two, None keeps a default away from the key.
    sysctl: dict[str, str | None] = field(default_factory=dict)
    limits: dict[str, str | None] = field(default_factory=dict)

    @classmethod
    def from_params(cls, params: Mapping[str, Any]) -> Settings:
        given = cls(**by_name(cls, params))
        return replace(
            given,
            governor=given.governor and governor_name(given.governor),
            interfaces=interface_names(given.interfaces),
            sysctl=sysctl_values(given.sysctl),
            limits=limit_values(given.limits),
        )

    def for_the_profile(self) -> list[str]:
        """The variables that are set and that only a tuned profile of ours carries out."""
        named = {
            "tuning_cpu_governor": self.governor not in (None, "none"),
            "tuning_transparent_hugepages": self.transparent_hugepages,
            "tuning_interfaces": self.interfaces,
            "tuning_queue_length": self.queue_length,
            "tuning_channels": self.channels,
        }
        return [name for name, is_set in named.items() if is_set]


def governor_name(name: str) -> str:
    if not re.fullmatch(r"[a-z_]{1,15}", name):
        raise GpufleetError(f"{name!r} cannot name a CPU governor.", "Give one such as performance, or none.")
    return name


def interface_names(names: Iterable[str]) -> list[str]:
    unique = sorted(set(names))
    for name in unique:
        if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,14}", name):
            raise GpufleetError(f"{name!r} cannot name an interface.", "Give whole names, as `ip link` shows them.")
    return unique


def sysctl_values(given: Mapping[str, Any]) -> dict[str, str | None]:
    """By the key's dotted name, which YAML users also write as nested mappings."""
    found: dict[str, str | None] = {}
    for name, value in _flattened(given):
        if not re.fullmatch(r"[a-z][a-z0-9_]*([./][A-Za-z0-9_][A-Za-z0-9_:@+-]*)+", name):
            raise GpufleetError(f"{name!r} cannot name a sysctl.", "Give a whole key, such as vm.swappiness.")
        parts = value if isinstance(value, (list, tuple)) else [value]
        text = " ".join(str(int(part) if isinstance(part, bool) else part) for part in parts).replace("\t", " ").strip()
        if not text.isprintable() or any(isinstance(part, (Mapping, list)) for part in parts) or not text:
            raise GpufleetError(f"{name} needs a value of one line.", "Give one, or null to leave the key alone.")
        wanted = None if value is None or text.lower() == "null" else text
        if found.setdefault(canonical(name), wanted) != wanted:
            raise GpufleetError(f"{canonical(name)} is given twice, with two values.", "Keep one.")
    return found


def _flattened(given: Mapping[str, Any], prefix: str = "") -> list[tuple[str, Any]]:
    pairs = []
    for name, value in given.items():
        key = f"{prefix}{str(name).strip()}"
        pairs += _flattened(value, f"{key}.") if isinstance(value, Mapping) else [(key, value)]
    return pairs


def limit_values(given: Mapping[str, Any]) -> dict[str, str | None]:
    found: dict[str, str | None] = {}
    for typed, value in given.items():
        item, text = str(typed).lower(), str(value).strip().lower()
        if item not in _LIMITS:
            remedy = "The rdma role sets memlock." if item == "memlock" else f"Choose from {', '.join(_LIMITS)}."
            raise GpufleetError(f"{item!r} is not a limit that tuning sets.", remedy)
        if value is None or text == "null":
            found[item] = None
        elif text in (UNLIMITED, "infinity", "-1") and item != "nofile":
            found[item] = UNLIMITED
        elif re.fullmatch(r"[0-9]{1,15}", text) and int(text) >= _LIMITS[item]:
            found[item] = str(int(text))
        else:
            other = ": the kernel has no unlimited nofile" if item == "nofile" else ", or unlimited"
            raise GpufleetError(f"{item} cannot be {value!r}.", f"Give a number from {_LIMITS[item]} on{other}.")
    return found
