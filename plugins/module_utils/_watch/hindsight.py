"""What the history adds to a reading: the serial of a lost GPU, and the faults that reboots have not cured. No I/O."""

from __future__ import annotations

from typing import Sequence

from .._core.findings import Finding, is_bad
from .._health.model import Facts, HealthResult, Settings
from .._probes.nvidia_smi import names
from .history import OF_THE_CARD, Card, History

REBOOTS_BEFORE_REPLACING = 2
_IF_TAKEN_OUT = "If it was taken out on purpose, give the new gpu_count in gpufleet_hardware."


def apply(reading: HealthResult, history: History, settings: Settings) -> list[Finding]:
    """The reading's findings with that knowledge. The history learns of the reading's GPUs."""
    count_is_right = any((item["check"], item["status"]) == ("gpu.count", "pass") for item in reading.findings)
    history.note_gpus(reading.facts.get("gpus", ()), count_is_right and bool(settings.hardware), settings.ignored_gpus)
    lost = _lost(reading.findings, reading.facts, history)
    return [_with_its_past(_named(item, lost, history), history) for item in reading.findings]


def _lost(findings: Sequence[Finding], facts: Facts, history: History) -> list[Card]:
    """With one GPU lost, nvidia-smi may list none, and only name that one."""
    named = {device for item in findings if item["check"] == "gpu.smi" for device in item.get("devices", ())}
    listed, on_bus = {gpu["uuid"] for gpu in facts.get("gpus", ())}, facts.get("gpu_addresses")
    return [
        card
        for card in history.gpus
        if card.address in named
        or (listed and card.uuid not in listed)
        or (on_bus is not None and card.address not in on_bus)
    ]


def _named(item: Finding, lost: Sequence[Card], history: History) -> Finding:
    card = history.card_at(next(iter(item.get("devices", ())), ""))
    if card and item["subject"] == names.name(None, card.address, None):
        return {**item, "subject": card.label}
    is_loss = item["check"] == "gpu.count" or (
        item["check"] == "gpu.smi" and item.get("kind") in ("gpu_lost", "no_devices")
    )
    if not (lost and is_loss) or item["status"] == "skip":
        return item
    if item["status"] == "pass":
        # Without a profile, the check takes the GPUs on the bus for all that there are.
        remedy = f"Power-cycle the node. {_IF_TAKEN_OUT}"
        item = {**item, "status": "fail", "expected": str(len(history.gpus)), "remedy": remedy, "kind": "lost"}
    found = f"lost {', '.join(card.label for card in lost)}; {item['found']}"
    return {**item, "found": found, "devices": [card.address for card in lost]}


def _with_its_past(item: Finding, history: History) -> Finding:
    reboots = history.reboots_outlived(item) if is_bad(item) else 0
    if reboots < REBOOTS_BEFORE_REPLACING:
        return item
    cards = [card.label for card in map(history.card_at, item.get("devices", ())) if card]
    if cards and item["check"] in OF_THE_CARD:
        advice = f"replace {', '.join(cards)}."
    else:
        advice = f"repair or replace the part. {item['remedy']}"
    remedy = f"It has outlived {reboots} reboots, so {advice} bundle.yml collects what the vendor will ask for."
    return {**item, "remedy": remedy, "reboots_outlived": reboots}
