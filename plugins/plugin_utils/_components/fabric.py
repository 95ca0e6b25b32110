"""The bandwidth test of the rails."""

from __future__ import annotations

import re
from typing import Any

from ...module_utils._fabric.perftest import Side
from .._core import values
from .._core.modes import Mode
from .model import Component, Run, Stage, Step


def _size(value: Any) -> int:
    match = re.fullmatch(r"([0-9]{1,10}) ?(?:([km])i?)?b?", str(value).strip().lower())
    size = int(match[1]) * {None: 1, "k": 2**10, "m": 2**20}[match[2]] if match else 0
    if not 0 < size <= 2**30:
        raise ValueError("a number of bytes up to 1024M, such as 65536, 64K or 8M")
    return size


def _rails(value: Any) -> list[str]:
    names = values.words(value)
    if len(set(names)) < len(names):
        raise ValueError("each port once")
    return names


_CONVERTERS: values.Converters = {
    **values.of_fields(Side, "fabric"),
    "fabric_rails": _rails,
    "fabric_min_gbps": values.number,
    "fabric_min_percent": values.between(1, 100),
    "fabric_size": _size,
    "fabric_tcp_port": values.between(1024, 65400),
    "fabric_wait": values.between(1, 3600),
    "fabric_address": values.matching(r"[A-Za-z0-9_][A-Za-z0-9_.-]*", "a host name or an IPv4 address"),
}


def _has_rounds(run: Run) -> bool:
    return bool(run.outcome("fabric_schedule").get("rounds"))


COMPONENT = Component(
    "fabric",
    roles=("fabric",),
    is_harmless=True,
    own_mode=Mode.FABRIC,
    converters=_CONVERTERS,
    steps=(
        Step("fabric_ports", Stage.FABRIC, must_answer=True),
        Step("fabric_schedule", Stage.FABRIC, must_answer=True),
        Step("fabric_round", Stage.FABRIC, _has_rounds, must_answer=True),
        Step("fabric_verdict", Stage.FABRIC, must_answer=True),
        Step("fabric_findings", Stage.FABRIC, must_answer=True),
    ),
)
