"""The node's record of its GPUs and their faults, across boots. Its size is bounded."""

from __future__ import annotations

import os
import time
from dataclasses import asdict, dataclass, field, fields
from typing import Any, Collection, Mapping, Sequence, TypeVar

from .._core import clock, state
from .._core.errors import GpufleetError
from .._core.findings import Finding
from .._health.model import GpuFacts, Quarantine
from .._probes.nvidia_smi import names

NAME = "health/history"
MOST_FAULTS, MOST_FORMER_GPUS = 200, 64
#: A fault that comes back later than this is a new one, however few reboots lie between.
_RETURN_S = 30 * 24 * 3600
#: A dying GPU shows as one of these in one boot, and as another in the next.
OF_THE_CARD = ("gpu.xid", "gpu.ecc", "gpu.remap", "gpu.reset", "gpu.inforom", "gpu.readings", "gpu.smi", "gpu.count")
_LONGEST_TEXT = 300


@dataclass
class Card:
    """A text that is not known is empty."""

    address: str = ""
    index: int = 0
    uuid: str = ""
    serial: str = ""
    name: str = ""
    #: When it was first seen in this slot, and for a former GPU when it was found to have left it.
    since: str = ""
    until: str = ""

    @property
    def label(self) -> str:
        return names.name(self.index, self.address, self.serial)


@dataclass
class Fault:
    #: What is at fault, and in which way. It has a GPU's UUID, so that a new card in the slot starts clean.
    part: str = ""
    check: str = ""
    subject: str = ""
    found: str = ""
    #: The last is when it last came, or came back. `ended` is empty while it lasts.
    first_seen: str = ""
    last_seen: str = ""
    ended: str = ""
    #: As counted by `History.boots`.
    first_boot: int = 0
    last_boot: int = 0


@dataclass
class History:
    boot_id: str = ""
    boots: int = 0
    gpus: list[Card] = field(default_factory=list)
    former_gpus: list[Card] = field(default_factory=list)
    #: The oldest first.
    faults: list[Fault] = field(default_factory=list)
    quarantine: Quarantine | None = None

    def note_boot(self, boot_id: str) -> None:
        if boot_id != self.boot_id:
            self.boot_id, self.boots = boot_id, self.boots + 1

    def note_gpus(self, seen: Sequence[GpuFacts], is_complete: bool, ignored: Collection[str]) -> None:
        """A GPU that is not seen keeps its place, unless a new card has taken it or the node `is_complete` without."""
        known, now = {card.uuid: card for card in self.gpus}, clock.now()
        present = {
            gpu["uuid"]: Card(
                gpu["pci_address"], gpu["index"], gpu["uuid"], gpu["serial"] or "", gpu["name"] or "", now
            )
            for gpu in seen
            if gpu["uuid"] and gpu["pci_address"]
        }
        for card in present.values():
            if card.uuid in known and known[card.uuid].address == card.address:
                card.since = known[card.uuid].since
        # A known card does not count: when a GPU is missing at boot, the others may get its address.
        taken = {card.address for card in present.values() if card.uuid not in known}.union(ignored)
        self.gpus = list(present.values())
        for card in (card for card in known.values() if card.uuid not in present):
            if is_complete or card.address in taken or len(present) >= len(known):
                card.until = now
                self.former_gpus.append(card)
            else:
                self.gpus.append(card)
        del self.former_gpus[:-MOST_FORMER_GPUS]

    def note_faults(self, faults: Sequence[Finding], is_whole: bool) -> None:
        """Only a whole pass can tell that a fault has ended."""
        now, lasting = clock.now(), []
        at_fault = [(item, part) for item in faults for part in self._parts(item)]
        for item, part in at_fault:
            record = self._continued(part)
            if record is None:
                record = Fault(part, first_seen=now, first_boot=self.boots)
                self.faults.append(record)
            if record.ended or record.last_boot != self.boots:
                record.check, record.subject, record.found = (
                    item["check"],
                    item["subject"],
                    item["found"][:_LONGEST_TEXT],
                )
                record.last_seen, record.last_boot, record.ended = now, self.boots, ""
            lasting.append(id(record))
        for record in self.faults:
            if is_whole and not record.ended and id(record) not in lasting:
                record.ended = now
        del self.faults[:-MOST_FAULTS]

    def reboots_outlived(self, item: Finding) -> int:
        records = [self._continued(part) for part in self._parts(item)]
        return min(self.boots - record.first_boot if record else 0 for record in records)

    def card_at(self, address: str) -> Card | None:
        """The card that is there now, or else the one that was."""
        return next((card for card in self.gpus if card.address == address), None)

    def _parts(self, item: Finding) -> list[str]:
        parts = []
        for device in item.get("devices") or [item["subject"]]:
            card = self.card_at(device)
            way = "GPU" if card and item["check"] in OF_THE_CARD else item["check"]
            parts.append(f"{way} {card.uuid if card else device}")
        return parts

    def _continued(self, part: str) -> Fault | None:
        """The record of this fault in this boot or the one before."""
        long_ago = clock.at(time.time() - _RETURN_S)
        recent = (item for item in self.faults if item.last_boot >= self.boots - 1 and item.part == part)
        return next((item for item in recent if not item.ended or item.ended > long_ago), None)


Record = TypeVar("Record", Card, Fault)


def _records(kind: type[Record], stored: Sequence[Mapping[str, Any]]) -> list[Record]:
    """Each value gets the type of its field's default."""
    types: dict[str, Any] = {item.name: type(item.default) for item in fields(kind)}
    return [kind(**{name: convert(record[name]) for name, convert in types.items()}) for record in stored]


def path() -> str:
    return os.path.join(state.DIRECTORY, f"{NAME}.json")


def load() -> History:
    stored = state.load(NAME)
    if not stored:
        return History()
    try:
        held = stored["quarantine"]
        return History(
            str(stored["boot_id"]),
            int(stored["boots"]),
            _records(Card, stored["gpus"]),
            _records(Card, stored["former_gpus"]),
            _records(Fault, stored["faults"]),
            Quarantine(
                since=str(held["since"]), reason=str(held["reason"]), schedulers=list(map(str, held["schedulers"]))
            )
            if held
            else None,
        )
    except (TypeError, ValueError, KeyError, OverflowError) as error:
        raise GpufleetError(f"{path()} is damaged.", "Restore it, or move it away.") from error


def save(history: History) -> None:
    state.save(NAME, asdict(history))
