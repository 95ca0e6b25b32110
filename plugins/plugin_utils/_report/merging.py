"""Merges a run's results into the stored report."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import Any, get_args

from ...module_utils._core.findings import UNTESTED, is_bad
from ...module_utils._uninstall.model import DONE as UNINSTALLED
from .model import NodeReport, Report, Standing, WaiverReport

_WORST_FIRST = get_args(Standing)


def nodes(
    new: Sequence[NodeReport], earlier: Report | None, inventory: Sequence[str], untouched: Collection[str] = ()
) -> list[NodeReport]:
    """The new results and the stored ones, in the inventory's order.

    A host that is no longer in the inventory is dropped. An `untouched` host with no new failure keeps its result.
    """
    merged: dict[str, NodeReport] = {}
    for node in earlier["nodes"] if earlier else ():
        merged[node["name"]] = node
    absent = set(inventory) - {node["name"] for node in new}
    absent_peers = {node["peers"] for name, node in merged.items() if name in absent}
    for node in new:
        old = merged.get(node["name"])
        is_unchanged = node["name"] in untouched and not any(map(is_bad, node["findings"]))
        is_kept = old and (is_unchanged or _would_hide(node, old, old["peers"] in absent_peers))
        if not old or old["standing"] == "unreachable" or not is_kept:
            merged[node["name"]] = node
        # A repeated upgrade, which has nothing to do, keeps the record of the one that changed the node.
        elif "upgrade" in node and not (is_unchanged and node["upgrade"]["from"] == node["upgrade"]["to"]):
            merged[node["name"]] = {**old, "upgrade": node["upgrade"]}
    order = dict.fromkeys([*inventory, *(node["name"] for node in new)])
    return [merged[host] for host in order if host in merged]


def _would_hide(new: NodeReport, old: NodeReport, has_absent_peers: bool) -> bool:
    """A run that has not checked a node cannot clear what an earlier one has found on it."""
    is_unchecked = not new["facts"] and any(item["check"] == UNTESTED for item in new["findings"])
    if any((item["check"], item["status"]) == (UNINSTALLED, "pass") for item in new["findings"]):
        return False
    is_better = _WORST_FIRST.index(new["standing"]) > _WORST_FIRST.index(old["standing"])
    is_alone = has_absent_peers and any(
        (item["check"], item["status"]) == ("peers", "skip") for item in new["findings"]
    )
    was_unlike_peers = any(is_bad(item) and item.get("next_run") == "peers" for item in old["findings"])
    return is_better and (is_unchecked or (is_alone and was_unlike_peers))


def waivers(new: Sequence[WaiverReport], earlier: Report | None, kept: Collection[str]) -> list[WaiverReport]:
    """The new waivers, and the stored ones of the `kept` hosts, whose stored result stays in the report."""
    rows: dict[tuple[Any, ...], WaiverReport] = {_key(row): row for row in new}
    for row in earlier["waivers"] if earlier else ():
        hosts, now = [host for host in row["hosts"] if host in kept], rows.get(_key(row))
        if hosts and (now is None or (now["state"], row["state"]) == ("unused", "active")):
            rows[_key(row)] = {**row, "hosts": hosts}
        elif hosts and now and now["state"] == row["state"]:
            rows[_key(row)] = {**now, "hosts": [*now["hosts"], *hosts]}
    return list(rows.values())


def _key(row: Mapping[str, Any]) -> tuple[Any, ...]:
    return tuple(row[name] for name in ("check", "subject", "reason", "expires"))
