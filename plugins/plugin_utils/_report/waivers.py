"""Applies waivers across the fleet, and reports which were used."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import date
from typing import Any, Literal, cast

from ...module_utils._core.findings import Finding
from ...module_utils._health.waivers import Waiver, applied, covering
from .model import Entry, WaiverReport

State = Literal["active", "expired", "unused"]


class Ledger:
    """Applies each host's waivers, and keeps account of what each one did."""

    def __init__(self, today: date) -> None:
        self._today = today.isoformat()
        self._hosts: dict[tuple[tuple[str, Any], ...], dict[str, bool]] = {}

    def apply(self, host: str, findings: Sequence[Finding], waivers: Sequence[Waiver]) -> list[Entry]:
        for waiver in waivers:
            self._uses(waiver)[host] = False
        return [self._entry(host, item, waivers) for item in findings]

    def _uses(self, waiver: Waiver) -> dict[str, bool]:
        return self._hosts.setdefault(tuple(sorted(waiver.items())), {})

    def _entry(self, host: str, item: Finding, waivers: Sequence[Waiver]) -> Entry:
        waiver = covering(item, waivers)
        if waiver:
            self._uses(waiver)[host] = True
        return cast("Entry", applied(item, waiver, self._today))

    def report(self) -> list[WaiverReport]:
        rows = []
        for fields, hosts in self._hosts.items():
            waiver, used = dict(fields), [host for host, is_used in hosts.items() if is_used]
            state: State = "expired" if waiver["expires"] < self._today else "active" if used else "unused"
            rows.append(
                WaiverReport(
                    check=waiver["check"],
                    subject=", ".join(filter(None, (waiver["subject"], waiver["found"]))) or None,
                    reason=waiver["reason"],
                    expires=waiver["expires"],
                    state=state,
                    hosts=used or list(hosts),
                )
            )
        return rows
