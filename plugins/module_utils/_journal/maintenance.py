"""How far a node's last maintenance has come, and its health before that began."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field, fields
from typing import Any

from .._core import state

_NAME = "upgrade/maintenance"

BEGUN, FAILED = "begun", "failed"
#: The node has passed. The rollout may have stopped at another, so the same command does not take this one again.
DONE = "done"
#: Every node of the rollout has passed, so the same command is a new maintenance.
ENDED = "ended"
#: The node is drained, and has not passed the gate.
OPEN = (BEGUN, FAILED)


@dataclass
class Summary:
    """What every run should know of it."""

    #: The run that last began it.
    id: str = ""
    phase: str = ""
    #: When it reached that phase.
    since: str = ""
    #: Why it failed.
    reason: str = ""
    #: A digest of what the operator asked for.
    request: str = ""
    #: A digest of the hosts that the run had selected.
    selection: str = ""
    #: The site's task file, from its start until it has run to its end.
    unfinished_tasks: str = ""


@dataclass
class Record(Summary):
    #: Whether the node is past the site's tasks, if it had any, so that a run which carries on leaves them out.
    is_past_tasks: bool = False
    #: A reboot was asked for. It is owed for as long as the node has this boot id.
    reboot_from: str = ""
    #: The baseline: the boot id, what verification found, and the versions that it saw.
    boot_id: str = ""
    findings: list[dict[str, Any]] = field(default_factory=list)
    versions: dict[str, str | None] = field(default_factory=dict)

    @classmethod
    def load(cls) -> Record:
        return cls(**state.load(_NAME))

    def save(self) -> None:
        state.save(_NAME, asdict(self))


def summary() -> Summary:
    record = Record.load()
    return Summary(**{item.name: getattr(record, item.name) for item in fields(Summary)})
