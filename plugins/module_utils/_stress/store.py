"""What the node keeps of its latest test, and how the test is told to stop."""

from __future__ import annotations

import contextlib
import hashlib
import os
import time
from dataclasses import asdict, dataclass, field
from typing import Any

from .._core import state
from .._core.errors import GpufleetError
from .._core.files import list_dir, peek
from .._core.findings import Finding
from .._probes import processes, system

#: The test stops as soon as a file here is not empty. Each run of Ansible has one, under a secret name, that anyone may
#: write. So it can stop the test while it is itself being interrupted, when it can no longer become root.
SWITCHES = "/run/gpufleet-stress"
_RECORD, _OUTCOME, _STOP = "stress", "stress_outcome", "stop"


@dataclass
class Record:
    """Only the module writes this."""

    request: dict[str, Any]
    #: Stand for the runs of Ansible that have started the test or attached to it, in that order.
    runs: list[str]
    started_s: float
    boot_id: str
    driver_version: str
    pid: int
    birth: str
    #: Those that have been given the result.
    collected_by: list[str] = field(default_factory=list)
    #: Of an earlier test that nobody collected.
    inherited: list[Finding] = field(default_factory=list)

    def is_running(self) -> bool:
        status = processes.status(self.pid)
        return status is not None and status.started == self.birth and self.boot_id == system.boot_id()

    def is_fresh(self, ended_s: float) -> bool:
        """Whether its result still describes the node. That of a long test may wait for the next morning."""
        keeps_s = min(max(12 * self.request["duration_s"], 600), 86400)
        is_same_node = (self.boot_id, self.driver_version) == (system.boot_id(), loaded_driver())
        return is_same_node and 0 <= time.time() - ended_s <= keeps_s


def loaded_driver() -> str:
    return peek("/sys/module/nvidia/version")


def load() -> Record | None:
    stored = state.load(_RECORD)
    known = {name: stored[name] for name in Record.__dataclass_fields__ if name in stored}
    return Record(**known) if stored else None


def save(record: Record) -> None:
    state.save(_RECORD, asdict(record))


def is_running() -> bool:
    with contextlib.suppress(GpufleetError):
        record = load()
        return record is not None and record.is_running()
    return False


def load_outcome() -> dict[str, Any]:
    """What the test last wrote. Until its end, that is what it would amount to if it were killed there and then."""
    return state.load(_OUTCOME)


def save_outcome(outcome: dict[str, Any]) -> None:
    state.save(_OUTCOME, outcome)


def forget() -> None:
    state.forget(_RECORD)
    state.forget(_OUTCOME)


def run_of(secret: str) -> str:
    """Anyone may read the record, so that has only this."""
    return hashlib.sha256(os.fsencode(secret)).hexdigest()[:16]


def add_switch(secret: str) -> None:
    os.makedirs(SWITCHES, 0o700, exist_ok=True)
    os.chmod(SWITCHES, 0o711)
    descriptor = os.open(os.path.join(SWITCHES, secret), os.O_CREAT | os.O_WRONLY, 0o600)
    os.fchmod(descriptor, 0o622)
    os.close(descriptor)


def remove_switches(except_for: str = "") -> None:
    for name in list_dir(SWITCHES):
        if name != except_for:
            os.unlink(os.path.join(SWITCHES, name))


def ask_to_stop() -> None:
    with open(os.path.join(SWITCHES, _STOP), "w", encoding="ascii") as switch:
        switch.write("\n")


def is_asked_to_stop() -> bool:
    """A run that has neither started the test nor attached to it has no say."""
    with contextlib.suppress(FileNotFoundError):
        thrown = [name for name in list_dir(SWITCHES) if os.path.getsize(os.path.join(SWITCHES, name))]
        record = load() if thrown else None
        return _STOP in thrown or any(run_of(name) in record.runs for name in thrown if record)
    return False
