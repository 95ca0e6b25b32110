"""What an uninstall is asked for, and the ids of its findings."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Mapping, Sequence

from .._core.findings import Finding, finding

COMPONENT = "uninstall"
#: The node is no longer managed. In check mode it has the status skip.
DONE = "uninstall"
#: The files that the default uninstall leaves, since the node needs them.
KEPT = "uninstall.kept"
#: What the full uninstall could not prove to be ours, or must leave for the site's sake.
LEFT = "uninstall.left"
#: A drain of ours that outlasts the uninstall.
DRAINED = "uninstall.drained"


@dataclass(frozen=True)
class Request:
    packages: bool = False
    ignored_work: Sequence[str] = ()
    #: The guard's reasons from the nodes that depend on this one.
    work_elsewhere: Sequence[Mapping[str, Any]] = ()
    #: How the node reaches its schedulers, as fields of the watch's `Config`.
    access: Mapping[str, Any] = field(default_factory=dict)
    lock_timeout: int = 600
    #: From the inventory, since release 0.1.0 kept no record of these two.
    spark_conf_dir: str | None = None
    module_dir: str | None = None


def left(subject: str, why: str, remedy: str = "") -> Finding:
    return finding(LEFT, "warn", subject, "", why, remedy)
