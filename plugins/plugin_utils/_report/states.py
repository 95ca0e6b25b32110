"""What a node's result leaves for the next run to compare with."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from ...module_utils._core.findings import UNREACHABLE, UNTESTED, is_raised
from . import quarantine
from .grades import grade
from .model import Entry, KnownCause, NodeReport, Quarantined, Slot, State
from .versions import versions

#: A change of these shows as one of the standing, or of the quarantine.
_NO_CAUSES = (UNREACHABLE, UNTESTED, quarantine.CHECK)


def is_result(node: NodeReport) -> bool:
    """False where a run has not checked the node, as in the report that site.yml writes ahead of its work."""
    return bool(node["facts"]) or all(item["check"] != UNTESTED for item in node["findings"])


def state(
    node: NodeReport, slots: Sequence[Slot], held: Quarantined | None, before: State | None, steps: Collection[str]
) -> State:
    """`steps` are those that have run on the node."""
    raised = [item for item in node["findings"] if is_raised(item) and item["check"] not in _NO_CAUSES]
    causes = [_cause(item) for item in raised if "follows_from" not in item]
    effects = [_cause(item) for item in raised if "follows_from" in item]
    missing = {slot["pci_address"] for slot in slots if slot["is_missing"]}
    not_cleared = [
        old
        for old in (before["causes"] if before else ())
        if not alike(old, causes)
        and (alike(old, effects) or missing.intersection(old["devices"]) or not _was_looked_for(old, node, steps))
    ]
    read = {**versions(node["facts"]), "bios": node["facts"].get("bios")}
    return State(
        checked=node["checked"],
        standing=quarantine.shown_standing(node, [node["name"]] if held else []),
        causes=[*causes, *not_cleared],
        versions={**(before["versions"] if before else {}), **{key: text for key, text in read.items() if text}},
        slots=list(slots),
        quarantined_since=held["since"] if held else None,
    )


def alike(cause: KnownCause, others: Sequence[KnownCause]) -> list[KnownCause]:
    """Those that are the same fault of the same thing."""
    return [other for other in others if other["check"] == cause["check"] and _is_same_fault(cause, other)]


def _is_same_fault(one: KnownCause, other: KnownCause) -> bool:
    if one["kind"] and other["kind"] and one["kind"] != other["kind"]:
        return False
    if one["devices"] and other["devices"]:
        return not set(one["devices"]).isdisjoint(other["devices"])
    # A finding has devices in one run only if the peers named them then, or if the other report is of release 0.1.0.
    return bool(one["devices"] or other["devices"]) or one["subject"] == other["subject"]


def _cause(item: Entry) -> KnownCause:
    return KnownCause(
        check=item["check"],
        subject=item["subject"],
        kind=item.get("kind"),
        devices=list(item.get("devices", ())),
        step=item.get("step"),
        grade=grade(item),
    )


def _was_looked_for(cause: KnownCause, node: NodeReport, steps: Collection[str]) -> bool:
    """verify.yml does not look for drift, nor a busy node for slow copies, nor a node alone at its peers."""
    if node["standing"] == "unreachable" or (cause["step"] and cause["step"] not in steps):
        return False
    if not node["facts"] and not cause["step"] and node.get("is_gpu_node", True):
        return False
    checks = (cause["check"], "peers") if cause["check"].startswith("peers.") else (cause["check"],)
    statuses = {item["status"] for item in node["findings"] if item["check"] in checks}
    return not statuses or not statuses <= {"skip", "unknown"}
