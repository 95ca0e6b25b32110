"""Adds to a reading the fatal kernel lines that it was too early or too late to find. No I/O."""

from __future__ import annotations

from typing import Sequence

from .._core.findings import Finding


def identity(item: Finding) -> tuple[object, ...]:
    return (item["check"], item["status"], item.get("kind"), *item.get("devices", ()))


def with_alarms(readings: Sequence[Finding], alarms: Sequence[Finding]) -> list[Finding]:
    known, raised = set(map(identity, readings)), {item["check"] for item in alarms}
    kept = (item for item in readings if item["status"] != "pass" or item["check"] not in raised)
    return [*kept, *{identity(item): item for item in alarms if identity(item) not in known}.values()]
