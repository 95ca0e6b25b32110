"""What a drain is asked for, and the wait that Slurm and Kubernetes share."""

from __future__ import annotations

import time
from dataclasses import dataclass
from typing import Any, Callable, Mapping

from .._guard.schedulers import one_node

#: By owner, how the reason of the collection's own drains begins. No other drain is ever lifted.
_PREFIXES = {
    "operator": "gpufleet: ",
    "upgrade": "gpufleet upgrade: ",
    "maintenance": "gpufleet maintenance: ",
    "acceptance": "gpufleet acceptance: ",
}
#: How the reason begins where the node's own watch has closed it. Only resume.yml lifts that.
QUARANTINE = "gpufleet health: "
OPTIONS: dict[str, Any] = {
    "state": {"type": "str", "choices": ["drained", "resumed"], "default": "drained"},
    "name": {"type": "str"},
    "owner": {"type": "str", "choices": list(_PREFIXES), "default": "operator"},
    "reason": {"type": "str"},
    "relabel": {"type": "bool", "default": True},
    "timeout": {"type": "int", "default": 0},
    "since": {"type": "float"},
    "kill": {"type": "bool", "default": False},
}
_POLL_S = 2
_LONGEST_REASON = 200


@dataclass(frozen=True)
class Request:
    name: str | None
    #: With the owner's prefix. To resume, None matches any reason that has one of `prefixes`.
    reason: str | None
    #: Of the drains that it may lift or relabel. An operator may lift a playbook's drain, but a playbook only its own.
    prefixes: tuple[str, ...]
    relabel: bool
    timeout_s: int
    kill: bool
    #: Of the drains that it may relabel too. An operator's drain takes over a quarantine, so that resume.yml leaves it.
    takes_over: tuple[str, ...] = ()
    #: An acceptance test is only for idle nodes, so it moves no pod.
    evicts: bool = True

    @classmethod
    def from_params(cls, params: Mapping[str, Any]) -> Request:
        name = one_node(params["name"])
        words = _one_line(params["reason"] or "")
        if params["state"] == "drained":
            words = words or "maintenance"
        prefix = _PREFIXES[params["owner"]]
        reason = prefix + words if words else None
        is_operator = params["owner"] == "operator"
        prefixes = tuple(_PREFIXES.values()) if is_operator else (prefix,)
        takes_over = (QUARANTINE,) if is_operator else ()
        evicts = params["owner"] != "acceptance"
        return cls(name, reason, prefixes, params["relabel"], params["timeout"], params["kill"], takes_over, evicts)

    @classmethod
    def quarantine(cls, name: str, cause: str | None = None) -> Request:
        """Without a cause, it is the request to lift one."""
        reason = QUARANTINE + _one_line(cause) if cause else None
        return cls(one_node(name), reason, (QUARANTINE,), relabel=False, timeout_s=0, kill=False)

    def may_lift(self, current: str) -> bool:
        """From 23.02, Slurm adds its own remarks to a reason, as in " : Not responding"."""
        return f"{current} : ".startswith(f"{self.reason} : ") if self.reason else current.startswith(self.prefixes)

    def may_relabel(self, current: str) -> bool:
        return self.relabel and current.startswith((*self.prefixes, *self.takes_over)) and current != self.reason


def _one_line(text: str) -> str:
    """scontrol takes a quotation mark for the end of the reason."""
    printable = "".join(letter if letter.isprintable() else " " for letter in text)
    return " ".join(printable.replace('"', "'").split())[:_LONGEST_REASON].rstrip()


def wait(blockers: Callable[[], list[str]], timeout_s: float) -> list[str]:
    deadline = time.monotonic() + timeout_s
    while True:
        found = blockers()
        if not found or time.monotonic() >= deadline:
            return found
        time.sleep(_POLL_S)
