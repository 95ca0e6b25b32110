"""Reads every error counter of the node's GPUs, and says what a test has added to them."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from typing import cast

from .._health.xid.codes import CLEAN_UP
from .._probes import kernel_log, link_errors
from .._probes.kernel_log import Event
from .._probes.nvidia_smi.gpu import Gpu, Info
from .model import Errors

_TIMEOUT_S = 30
#: Each counter, what it counts, and whether one more fails the GPU. The others were put right, and are warnings.
KINDS = {
    "ecc_uncorrectable": ("uncorrectable ECC errors", True),
    "remapped_rows": ("remapped rows or retired pages", True),
    "pcie_uncorrectable": ("uncorrectable PCIe errors", True),
    "nvlink_errors": ("NVLink errors", True),
    "ecc_correctable": ("corrected ECC errors", False),
    "pcie_replays": ("PCIe replays", False),
    "pcie_correctable": ("corrected PCIe errors", False),
    "nvlink_retries": ("corrected NVLink errors", False),
}


@dataclass(frozen=True)
class Reading:
    #: By UUID, those of KINDS that the GPU reports.
    counts: dict[str, dict[str, int]]
    log: kernel_log.Log


def read(smi: Info) -> Reading:
    nvlinks = link_errors.of_nvlinks(_TIMEOUT_S) if smi["gpus"] else {}
    counts = {gpu["uuid"]: _counts(gpu, nvlinks.get(gpu["uuid"])) for gpu in smi["gpus"] if gpu["uuid"]}
    return Reading(counts, kernel_log.probe())


def _counts(gpu: Gpu, nvlink: link_errors.Counts | None) -> dict[str, int]:
    rows, pages, pcie = gpu["remapped_rows"], gpu["retired_pages"], link_errors.of_pcie(gpu["pci_address"] or "")
    repairs = [rows["correctable"], rows["uncorrectable"], pages["single_bit"], pages["double_bit"]]
    found = {
        "ecc_correctable": gpu["ecc_errors_volatile"]["correctable"],
        "ecc_uncorrectable": gpu["ecc_errors_volatile"]["uncorrectable"],
        "remapped_rows": None if set(repairs) == {None} else sum(filter(None, repairs)),
        "pcie_replays": gpu["pcie_replay_count"],
        **dict(zip(("pcie_correctable", "pcie_uncorrectable"), pcie or ())),
        **dict(zip(("nvlink_retries", "nvlink_errors"), nvlink or ())),
    }
    return {name: count for name, count in found.items() if count is not None}


@dataclass(frozen=True)
class Added:
    before: Reading
    after: Reading

    def events(self) -> list[Event] | None:
        """None if the log could not be read. The driver's cleaning up after a killed process is no error."""
        if any(log.source is None or log.problem for log in (self.before.log, self.after.log)):
            return None
        earlier, added = Counter(map(_identity, self.before.log.events)), []
        for event in self.after.log.events:
            earlier[_identity(event)] -= 1
            if earlier[_identity(event)] < 0 and (event.kind, event.code) != ("Xid", CLEAN_UP):
                added.append(event)
        return added

    def xids(self, pci_address: str) -> list[Event]:
        return [item for item in self.events() or () if item.kind == "Xid" and pci_address.startswith(f"{item.slot}.")]

    def errors(self, uuid: str, pci_address: str) -> Errors:
        before, after = self.before.counts.get(uuid, {}), self.after.counts.get(uuid, {})
        # A counter that has fallen was reset meanwhile, so all that it holds is new.
        added = {
            name: after[name] - before[name] if after[name] >= before[name] else after[name]
            for name in before.keys() & after.keys()
        }
        xids = None if self.events() is None else sorted({event.code for event in self.xids(pci_address)})
        return cast(Errors, {"xids": xids, **dict.fromkeys(KINDS), **added})

    def lost(self, uuid: str) -> list[str]:
        """The counters that could be read before the test, and not after it."""
        return sorted(self.before.counts.get(uuid, {}).keys() - self.after.counts.get(uuid, {}).keys())


def _identity(event: Event) -> tuple[object, ...]:
    return event.kind, event.slot, event.code, event.time_s


def unread() -> Errors:
    return cast(Errors, dict.fromkeys(("xids", *KINDS)))
