"""The content of plan.json. docs/plan.md describes it."""

from __future__ import annotations

from typing import Literal, TypedDict, get_args

from ...module_utils._core.plan_items import Kind

FORMAT = 1
KINDS: tuple[Kind, ...] = get_args(Kind)
#: What a job, a user or another node could notice.
DISRUPTIVE = KINDS[: KINDS.index("version")]

Status = Literal["complete", "partial", "refused", "unfinished"]
#: Why the plan says nothing of a node, or not everything.
GapKind = Literal["blocked", "unreachable", "error", "left_out", "tags", "limit"]

PlannedItem = TypedDict(
    "PlannedItem",
    {
        "kind": Kind,
        "subject": str,
        "from": str | None,
        "to": str | None,
        "reason": str | None,
        "waits_for": str | None,
        # For each node. None for a download whose size is not known.
        "download_bytes": int | None,
        # None if it applies to all hosts of its group.
        "only_on": list[str] | None,
    },
)


class Group(TypedDict):
    hosts: list[str]
    #: The nodes are not alike, but were left over from the larger groups.
    is_mixed: bool
    #: For all its nodes together.
    download_bytes: int
    items: list[PlannedItem]


class Batch(TypedDict):
    hosts: list[str]
    is_canary: bool
    #: Its hosts take turns, in no fixed order.
    one_at_a_time: bool


class Gap(TypedDict):
    kind: GapKind
    hosts: list[str]
    #: The ids of the blockers, the roles that the tags have left out, or why a rollout leaves the nodes out.
    details: list[str]


class Plan(TypedDict):
    format: int
    created: str
    playbook: str
    cluster: str
    note: str | None
    status: Status
    #: Why the real run would not start.
    refusal: str | None
    limit: str | None
    tags: list[str]
    skip_tags: list[str]
    not_covered: list[Gap]
    #: Of the reboots in site.yml, and of the nodes in a rollout.
    order: list[Batch]
    groups: list[Group]
    unchanged: list[str]
    download_bytes: int
    #: By check id, the hosts that fail it now: those that the planned work should fix, and the others.
    should_fix: dict[str, list[str]]
    faults: dict[str, list[str]]
