"""Puts like nodes together. Nodes are alike if their versions, their disruptive items and their pending work are."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from ...module_utils._core import credentials
from ...module_utils._core.plan_items import Item
from .model import DISRUPTIVE, KINDS, Group, PlannedItem

#: The smaller groups beyond this number share one, so that a fleet of unlike nodes has a short plan too.
MOST_GROUPS = 6
_DECIDING = frozenset((*DISRUPTIVE, "version", "pending"))


def of(items: Mapping[str, Sequence[Item]]) -> list[Group]:
    """The most disruptive group comes first. Hosts without items are in none."""
    alike: dict[frozenset[tuple[str, ...]], list[str]] = {}
    for host, own in items.items():
        if own:
            key = frozenset(
                (item.kind, item.subject, item.before, item.after) for item in own if item.kind in _DECIDING
            )
            alike.setdefault(key, []).append(host)
    by_size, rest = sorted(alike.values(), key=len, reverse=True), set[str]()
    if len(by_size) > MOST_GROUPS:
        by_size, rest = by_size[: MOST_GROUPS - 1], set().union(*by_size[MOST_GROUPS - 1 :])
    groups = [_group(hosts, items, is_mixed=False) for hosts in by_size]
    if rest:
        groups.append(_group([host for host in items if host in rest], items, is_mixed=True))
    return sorted(groups, key=lambda group: KINDS.index(group["items"][0]["kind"]))


def _group(hosts: list[str], items: Mapping[str, Sequence[Item]], is_mixed: bool) -> Group:
    holders: dict[Item, list[str]] = {}
    for host in hosts:
        for item in items[host]:
            holders.setdefault(item, []).append(host)
    ordered = sorted(holders, key=lambda item: (KINDS.index(item.kind), -len(holders[item])))
    return Group(
        hosts=hosts,
        is_mixed=is_mixed,
        download_bytes=sum(item.download_bytes * len(some) for item, some in holders.items()),
        items=[_entry(item, holders[item] if len(holders[item]) < len(hosts) else None) for item in ordered],
    )


def _entry(item: Item, only_on: list[str] | None) -> PlannedItem:
    """A text may quote a setting or a command's output, and so a URL with a login."""
    return {
        "kind": item.kind,
        "subject": credentials.hide(item.subject),
        "from": credentials.hide(item.before) or None,
        "to": credentials.hide(item.after) or None,
        "reason": credentials.hide(item.reason) or None,
        "waits_for": credentials.hide(item.waits_for) or None,
        "download_bytes": item.download_bytes or (None if item.kind == "download" else 0),
        "only_on": only_on,
    }
