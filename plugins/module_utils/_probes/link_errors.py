"""The error counters of a GPU's NVLinks, from `nvidia-smi nvlink -e`, and of its PCIe link, from the kernel's AER."""

from __future__ import annotations

import re
from typing import NamedTuple

from .._core.files import peek
from .._core.runner import run
from . import pci

_GPU = re.compile(r"GPU [0-9]{1,4}: .{1,200} \(UUID: (.{1,100})\)")
_COUNTER = re.compile(r"Link [0-9]{1,4}: ([^:]{1,60}): ([0-9]{1,20})")
#: In lower case, up to NVLink 4 and then from NVLink 5 on, which also lists traffic and routine corrections.
_CORRECTED = (
    *("replay errors", "crc errors", "crc flit errors", "crc data errors"),
    *("effective errors", "symbol errors", "link recovery successful events"),
)
_UNCORRECTED = (
    "recovery errors",
    *("malformed packet errors", "buffer overrun errors", "rx errors", "rx remote errors", "rx general errors"),
    *("local link integrity errors", "link recovery failed events"),
)


class Counts(NamedTuple):
    corrected: int
    uncorrected: int


def of_nvlinks(timeout_s: float) -> dict[str, Counts]:
    """Over all links, by UUID. A GPU that reports none is left out."""
    return parse_nvlink_errors(run(["nvidia-smi", "nvlink", "-e"], timeout_s).stdout)


def parse_nvlink_errors(output: str) -> dict[str, Counts]:
    found: dict[str, Counts] = {}
    uuid = None
    for line in map(str.strip, output.splitlines()):
        if line.startswith("GPU "):
            title = _GPU.fullmatch(line)
            uuid = title[1] if title else None
        elif uuid and (counter := _COUNTER.fullmatch(line)):
            corrected, uncorrected = found.get(uuid, (0, 0))
            if counter[1].lower() in _CORRECTED:
                found[uuid] = Counts(corrected + int(counter[2]), uncorrected)
            elif counter[1].lower() in _UNCORRECTED:
                found[uuid] = Counts(corrected, uncorrected + int(counter[2]))
    return found


def of_pcie(address: str) -> Counts | None:
    """None without AER, as in most virtual machines."""
    totals = []
    for kind in ("correctable", "nonfatal", "fatal"):
        total = re.search(r"(?m)^TOTAL_ERR_\w+ ([0-9]+)$", peek(f"{pci.DEVICES}/{address}/aer_dev_{kind}"))
        if not total:
            return None
        totals.append(int(total[1]))
    return Counts(totals[0], sum(totals[1:]))
