"""What a node remembers of its acceptance tests, so that every later run can say why it is out of service."""

from __future__ import annotations

from typing import TypedDict

from .._core.findings import Finding

#: Its name among the node's stored documents.
NAME = "acceptance"


class Hold(TypedDict):
    """The node was closed for a test, and has not been returned."""

    since: str
    level: str
    #: Why it has failed. None until the test has ended.
    failure: str | None


class Record(TypedDict, total=False):
    """Empty on a node that was never tested."""

    #: By the controller's clock, as the report's times are.
    written: str
    hold: Hold | None
    #: Those that only a load shows. Each stays until a test that could show it again has passed.
    failures: list[Finding]


def drain_reason(hold: Hold) -> str:
    if hold["failure"] is None:
        return f"{hold['level']} test in progress"
    return f"{hold['level']} test failed: {hold['failure']}"
