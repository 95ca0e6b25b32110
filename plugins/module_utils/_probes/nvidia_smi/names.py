"""How a finding names a GPU."""

from __future__ import annotations

from typing import TYPE_CHECKING, Iterable

# The controller names GPUs too, and would compile the whole parser at every start.
if TYPE_CHECKING:
    from .gpu import Gpu

_SERIAL = " serial "


def name(index: int | None, pci_address: str | None, serial: str | None) -> str:
    """With what is known of the three. Waivers match whole words of this, so the serial stays outside the brackets."""
    place = pci_address
    if index is not None:
        place = f"{index} ({pci_address})" if pci_address else str(index)
    return f"GPU {place}{_SERIAL}{serial}" if serial else f"GPU {place}"


def label(gpu: Gpu) -> str:
    return name(gpu["index"], gpu["pci_address"], gpu["serial"])


def at(pci_address: str, gpus: Iterable[Gpu]) -> str:
    """For a GPU that sysfs has named, and that nvidia-smi may not list."""
    return next((label(gpu) for gpu in gpus if gpu["pci_address"] == pci_address), name(None, pci_address, None))


def without_serial(subject: str) -> str:
    """As the files of release 0.1.0 have it."""
    return subject.partition(_SERIAL)[0]
