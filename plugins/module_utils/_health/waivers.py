"""Findings that a site has accepted, for a reason and for a time."""

from __future__ import annotations

import re
from typing import Any, Mapping, Sequence, TypeVar, cast

from .._core.findings import UNTESTED, Finding

#: An item of verify_waivers, as the plan has it.
Waiver = Mapping[str, Any]
Item = TypeVar("Item", bound=Finding)


def covering(item: Finding, waivers: Sequence[Waiver]) -> Waiver | None:
    """Of those that match the finding, the one that lasts longest. It may have expired."""
    matching = (waiver for waiver in waivers if _covers(waiver, item))
    return max(matching, key=lambda waiver: str(waiver["expires"]), default=None)


def applied(item: Item, waiver: Waiver | None, today: str) -> Item:
    """A waived finding only warns, and has the key `waiver`. `today` is as YYYY-MM-DD."""
    if waiver is None:
        return cast("Item", dict(item))
    if waiver["expires"] < today:
        # A failure that is kept from an earlier run may say so already.
        note = f"Its waiver expired on {waiver['expires']}."
        return cast("Item", {**item, "remedy": f"{item['remedy'].replace(note, '').strip()} {note}".strip()})
    waived = {"status": item["status"], "reason": waiver["reason"], "expires": waiver["expires"]}
    return cast("Item", {**item, "status": "warn", "waiver": waived})


def _covers(waiver: Waiver, item: Finding) -> bool:
    is_unanswered = item["check"] == UNTESTED or "unread" in item
    if item["check"] != waiver["check"] or item["status"] in ("pass", "skip") or is_unanswered:
        return False
    return _mentions(item["subject"], waiver["subject"]) and _mentions(item["found"], waiver["found"])


def _mentions(text: str, words: str | None) -> bool:
    """Whole words, so that GPU 1 is not GPU 10."""
    return not words or bool(re.search(rf"(?<!\w){re.escape(words)}(?!\w)", text, re.IGNORECASE))
