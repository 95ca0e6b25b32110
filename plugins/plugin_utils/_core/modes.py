"""The kinds of run. A playbook states its own in the variable `_gpufleet_run`."""

from __future__ import annotations

from enum import StrEnum

VARIABLE = "_gpufleet_run"


class Mode(StrEnum):
    #: A role in a user's own play, where the variable is not set.
    ROLE = "role"
    PREFLIGHT = "preflight"
    SITE = "site"
    AUDIT = "audit"
    VERIFY = "verify"
    ALL_REDUCE = "all_reduce"
    RESUME = "resume"
    FABRIC = "fabric"
    ACCEPTANCE = "acceptance"
    LOCK = "lock"
    ADOPT = "adopt"
    BUNDLE = "bundle"
    UNINSTALL = "uninstall"
    #: The parts of an upgrade or a rollback that change no node.
    UPGRADE = "upgrade"
    #: These two change a drained node, whose packages have been downloaded.
    UPGRADE_FORWARD = "upgrade_forward"
    UPGRADE_BACK = "upgrade_back"

    @property
    def is_drained(self) -> bool:
        return self in (Mode.UPGRADE_FORWARD, Mode.UPGRADE_BACK)
