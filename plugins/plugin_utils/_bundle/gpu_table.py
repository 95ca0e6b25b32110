"""Which card is where. A vendor needs the serial number of the very GPU that no longer gives it."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any, Literal, TypedDict

from ...module_utils._core import state

Source = Literal["nvidia-smi", "kernel log", "history"]


class Row(TypedDict):
    address: str
    #: The firmware's name for it.
    slot: str | None
    index: int | None
    name: str | None
    serial: str | None
    uuid: str | None
    #: Where the serial number and the UUID are from.
    source: Source | None


def rows(facts: Mapping[str, Any], history: bytes) -> list[Row]:
    """Each GPU that the bus, nvidia-smi, the kernel's log or the node's history knows."""
    answered = [*facts.get("gpus", ()), *facts.get("single_gpus", ())]
    live = {gpu["pci_address"]: gpu for gpu in answered if gpu["pci_address"] and gpu.get("uuid")}
    uuids = {gpu["uuid"] for gpu in live.values()}
    # A card that answers at another address has been moved or renumbered.
    earlier = {gpu["address"]: gpu for gpu in _remembered(history) if gpu.get("uuid") not in uuids}
    slots, logged = facts.get("slots", {}), facts.get("logged_serials", {})

    def best(address: str) -> tuple[Source | None, Mapping[str, Any]]:
        if address in live:
            return "nvidia-smi", live[address]
        # The log is of this boot. The history may be of a card that has been replaced since.
        if address in logged and logged[address] != earlier.get(address, {}).get("serial"):
            return "kernel log", {"serial": logged[address]}
        return ("history", earlier[address]) if address in earlier else (None, {})

    table = []
    for address in sorted({*slots, *live, *logged, *earlier}):
        source, gpu = best(address)
        table.append(
            Row(
                address=address,
                slot=slots.get(address),
                index=gpu.get("index"),
                name=gpu.get("name"),
                serial=gpu.get("serial"),
                uuid=gpu.get("uuid"),
                source=source,
            )
        )
    return table


def _remembered(history: bytes) -> list[dict[str, Any]]:
    """Nothing from a history that is damaged, or of a newer format. The file itself is in the bundle all the same."""
    try:
        document = json.loads(history)
        gpus = list(document["gpus"]) if document["format"] == state.FORMAT else []
    except (ValueError, TypeError, KeyError, RecursionError):
        return []
    return [
        {key: value for key, value in gpu.items() if isinstance(value, str | int) and value != ""}
        for gpu in gpus
        if isinstance(gpu, dict) and isinstance(gpu.get("address"), str) and gpu["address"]
    ]
