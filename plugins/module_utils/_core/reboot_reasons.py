"""Why a node needs a reboot, as data that is compared and stored. No I/O."""

from __future__ import annotations

import json
import re
from dataclasses import asdict, dataclass
from typing import Any, Iterable, Literal, Mapping, Sequence

Kind = Literal[
    "rival_loaded",
    "other_version",
    "other_kernel_modules",
    "module_options",
    "built_for_next_kernel",
    "runfile_installed",
    "runfile_removed",
    "kernel",
    "ofed",
    "kernel_options",
    "peer_traffic",
    "removed",
    "maintenance",
    "system_update",
    "scheduled",
]

#: Each completes "reboot, because …".
_CLAUSES: dict[Kind, str] = {
    "rival_loaded": "{} is loaded",
    "other_version": "the loaded module is {} and the libraries are {}",
    "other_kernel_modules": "the loaded module is {} and the installed one {}",
    "module_options": "the driver's module options have changed",
    "built_for_next_kernel": "the driver is built for kernel {} and not for the running one",
    "runfile_installed": "driver {} has taken the place of another",
    "runfile_removed": "the runfile's driver has been removed",
    "kernel": "kernel {} is not the running one",
    "ofed": "the installed OFED is not loaded",
    "kernel_options": "the kernel runs without {}",
    "peer_traffic": "PCIe bridges redirect the GPUs' peer traffic",
    "removed": "{} has been removed, and is still loaded",
    "maintenance": "the maintenance asks for it",
    "system_update": "an update of the system asks for it",
    "scheduled": "a reboot has been scheduled for later",
}
#: Release 0.1.0 stored only sentences. These are a file format, and stay as they are when a clause is reworded.
_STORED_SENTENCES: dict[Kind, str] = {
    "rival_loaded": r"^(\S+) is loaded$",
    "other_version": r"the loaded module is (\S+) and the libraries are (\S+)",
    "other_kernel_modules": r"the loaded module is (\S+) and the installed one (\S+)",
    "module_options": r"the driver's module options have changed",
    "built_for_next_kernel": r"the driver is built for kernel (\S+) and not for the running one",
    "runfile_installed": r"driver (\S+) has taken the place of another",
    "runfile_removed": r"the runfile's driver has been removed",
    "kernel": r"kernel (\S+) is not the running one",
    "ofed": r"the installed OFED is not loaded",
    "kernel_options": r"the kernel runs without (.+?)(?: and |$)",
    "peer_traffic": r"PCIe bridges redirect the GPUs' peer traffic",
}


@dataclass(frozen=True)
class RebootReason:
    """As a string, a clause for people."""

    kind: Kind
    #: The versions or names that it is about. Reasons with different details are different reasons.
    details: tuple[str, ...] = ()

    def __str__(self) -> str:
        return _CLAUSES[self.kind].format(*self.details)

    @classmethod
    def load(cls, document: Mapping[str, Any]) -> RebootReason:
        return cls(document["kind"], tuple(document["details"]))

    def line(self) -> str:
        return json.dumps(asdict(self))


def describe(reasons: Iterable[RebootReason]) -> str:
    return " and ".join(map(str, reasons))


def from_lines(text: str) -> list[RebootReason]:
    """Each is what `line` gives, or a sentence of release 0.1.0. One that is neither gives no reason."""
    found = []
    for line in text.splitlines():
        try:
            found.append(RebootReason.load(json.loads(line)))
        except (ValueError, TypeError, KeyError):
            matches = ((kind, re.search(pattern, line)) for kind, pattern in _STORED_SENTENCES.items())
            found += [RebootReason(kind, match.groups()) for kind, match in matches if match]
    return found


def were_tried(reasons: Sequence[RebootReason], tried: Sequence[RebootReason]) -> bool:
    """Whether a reboot has been made for each of them already. One that was stored without details stands for any."""
    return all(reason in tried or RebootReason(reason.kind) in tried for reason in reasons)
