"""The plan in words, as sections of plain lines. Each list is cut short, since plan.json has all of it.

Every line begins with words of ours, so that no text from a node or an inventory can begin a block of Markdown.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from ...module_utils._core.plan_items import Kind
from ...module_utils._core.plural import counted
from .._core.host_list import host_list
from .model import DISRUPTIVE, KINDS, Batch, GapKind, Group, Plan, PlannedItem

_MOST_HOST_CHARACTERS, _MOST_TEXT_CHARACTERS = 100, 240
_MOST_BATCHES, _MOST_GAPS, _MOST_WAITS, _MOST_WAITERS = 8, 8, 6, 3
#: How many subjects a line names.
_MOST_REMOVED, _MOST_DISRUPTIVE, _MOST_HARMLESS = 40, 12, 4

_LABELS: dict[Kind, str] = {
    "tasks": "Run the site's own tasks",
    "remove": "Remove",
    "replace": "Replace",
    "stop": "Stop",
    "restart": "Restart",
    "reload": "Reload",
    "unmount": "Unmount",
    "withdraw": "Stop exporting",
    "reconfigure": "Change while running",
    "delete": "Delete",
    "version": "Versions",
    "install": "Install",
    "start": "Start",
    "mount": "Mount",
    "file": "Write",
    "configure": "Set up",
    "unknown": "Not known",
}
_TITLES = {"cuda": "CUDA", "cudnn": "cuDNN", "nccl": "NCCL", "dcgm": "DCGM", "nvlsm": "NVLSM", "rdma": "RDMA"}
_GAPS: dict[GapKind, str] = {
    "blocked": "Blocked",
    "unreachable": "No answer, so the real run may do anything there",
    "error": "The dry run stopped at an error, so the real run may do more there",
    "left_out": "Left out of the rollout",
    "tags": "Roles that the tags leave out",
    "limit": "Outside --limit",
}


class Section(NamedTuple):
    title: str
    lines: list[str]


def sections(plan: Plan) -> list[Section]:
    """The first is the heading, with the sentences that sum the plan up."""
    gaps = [f"{_GAPS[gap['kind']]}: {_hosts(gap['hosts'])}{_aside(gap['details'])}" for gap in plan["not_covered"]]
    rest = [
        Section("Not covered", _cut(gaps, _MOST_GAPS)),
        Section("Order of the reboots" if _is_all_at_once(plan) else "Order of the nodes", _order(plan["order"])),
        *(Section(_title(group), list(_lines(group))) for group in plan["groups"]),
        Section("Checks that fail now", list(_checks(plan))),
    ]
    heading = Section(f"Plan for {plan['playbook']}.yml on {plan['cluster']}", list(_summary(plan)))
    return [heading, *(section for section in rest if section.lines)]


def _is_all_at_once(plan: Plan) -> bool:
    return not any(item["kind"] == "drain" for group in plan["groups"] for item in group["items"])


def _summary(plan: Plan) -> Iterator[str]:
    options = {"--limit": plan["limit"], "--tags": ",".join(plan["tags"]), "--skip-tags": ",".join(plan["skip_tags"])}
    given = "".join(f" {option} {_short(value)}" for option, value in options.items() if value)
    yield f"From the run with --check{given} of {plan['created']}."
    if plan["note"]:
        yield f"Note: {_short(plan['note'])}"
    if plan["status"] == "unfinished":
        yield "THERE IS NO PLAN. That run is still going, or it ended before it had made one."
    elif plan["status"] == "refused":
        yield f"THERE IS NO PLAN, since the real run would not start: {_short(plan['refusal'] or '')}"
    else:
        if plan["status"] == "partial":
            yield "THIS PLAN IS PARTIAL. See what it does not cover."
        yield from _totals(plan)


def _totals(plan: Plan) -> Iterator[str]:
    def hosts_with(kinds: Sequence[str]) -> set[str]:
        pairs = ((group, item) for group in plan["groups"] for item in group["items"] if item["kind"] in kinds)
        return {host for group, item in pairs for host in item["only_on"] or group["hosts"]}

    changing, waiting = hosts_with([kind for kind in KINDS if kind != "pending"]), hosts_with(["pending"])
    rebooting = len(hosts_with(["reboot"])) or "none"
    what = f"{counted(len(changing), 'node')}, and reboot {rebooting}" if changing else "no node"
    yield f"{'As far as the plan goes, the' if plan['not_covered'] else 'The'} real run would change {what}."
    if waiting:
        yield f"It would leave work pending on {counted(len(waiting), 'node')}."
    if plan["download_bytes"]:
        unknown = any(item["download_bytes"] is None for group in plan["groups"] for item in group["items"])
        more = ", and more of unknown size" if unknown else ""
        yield f"It would download {_size(plan['download_bytes'])} in all{more}."
    if plan["unchanged"]:
        yield f"Nothing to do on {_hosts(plan['unchanged'])}."


def _order(batches: Sequence[Batch]) -> list[str]:
    lines = []
    for number, batch in enumerate(batches, 1):
        how = ", one at a time" if batch["one_at_a_time"] else ", together"
        suffix = ", the canary" if batch["is_canary"] else how if len(batch["hosts"]) > 1 else ""
        lines.append(f"Batch {number}: {_hosts(batch['hosts'])}{suffix}")
    if len(lines) <= _MOST_BATCHES:
        return lines
    # The canary is among the first, and the hosts that others depend on are last.
    first, last = 3, len(batches) - 3
    middle = [batch["hosts"] for batch in batches[first:last]]
    hosts, largest = _hosts([host for hosts in middle for host in hosts]), max(map(len, middle))
    return [*lines[:first], f"Batches {first + 1} to {last}, each of at most {largest}: {hosts}", *lines[last:]]


def _title(group: Group) -> str:
    return f"On {_hosts(group['hosts'])}{', which differ from each other' if group['is_mixed'] else ''}"


def _lines(group: Group) -> Iterator[str]:
    by_kind: dict[Kind, list[PlannedItem]] = {}
    for item in group["items"]:
        by_kind.setdefault(item["kind"], []).append(item)
    if "reboot" in by_kind:
        reasons = dict.fromkeys(filter(None, (item["reason"] for item in by_kind["reboot"])))
        because = f", because {_short(' and '.join(reasons))}" if reasons else ""
        yield f"Reboot{_only(by_kind['reboot'], group)}{because}"
    if "drain" in by_kind:
        schedulers = " or ".join(dict.fromkeys(filter(None, (item["subject"] for item in by_kind["drain"]))))
        lead = f"Drain in {_short(schedulers)}" if schedulers else "Drain"
        waiters = _waiters(by_kind["drain"], group)
        yield f"{lead}, which would now wait, because {waiters}" if waiters else f"{lead}, with nothing to wait for now"
    for kind in (kind for kind in _LABELS if kind in by_kind):
        yield _listing(kind, by_kind[kind], group)
    yield from _download(group, by_kind.get("download", ()))
    pending = _by_subject(by_kind.get("pending", ()))
    waits = [f"Put off: {_short(work)}, because {_waiters(items, group)}" for work, items in pending.items()]
    yield from _cut(waits, _MOST_WAITS)


def _by_subject(items: Sequence[PlannedItem]) -> dict[str, list[PlannedItem]]:
    found: dict[str, list[PlannedItem]] = {}
    for item in items:
        found.setdefault(item["subject"], []).append(item)
    return found


def _listing(kind: Kind, items: Sequence[PlannedItem], group: Group) -> str:
    alike: dict[str, list[PlannedItem]] = {}
    for item in items:
        alike.setdefault(_name(item), []).append(item)
    most = _MOST_DISRUPTIVE if kind in (*DISRUPTIVE, "version", "start", "mount") else _MOST_HARMLESS
    most = _MOST_REMOVED if kind == "remove" else most
    names = [f"{name}{_only(alike[name], group)}" for name in list(alike)[:most]]
    if len(alike) > most:
        names.append(f"and {len(alike) - most} more")
    separator = "; " if kind in ("version", "unknown") else ", "
    count = f" ({len(alike)})" if len(alike) > _MOST_HARMLESS and kind != "version" else ""
    return f"{_LABELS[kind]}{count}: {separator.join(names)}"


def _name(item: PlannedItem) -> str:
    subject, before, after = item["subject"], item["from"], item["to"]
    if item["kind"] == "version":
        return _short(f"{_TITLES.get(subject, subject.replace('_', ' '))} {before or 'none'} -> {after or 'none'}")
    if item["kind"] == "reconfigure" and after:
        return _short(f"{subject} {before or 'none'} -> {after}")
    if item["kind"] == "replace" and before and before == after:
        return _short(f"{subject} (the same version again)")
    return _short(f"{subject}, since {item['reason']}" if item["kind"] == "unknown" and item["reason"] else subject)


def _download(group: Group, named: Sequence[PlannedItem]) -> Iterator[str]:
    sizes = Counter(dict.fromkeys(group["hosts"], 0))
    shared = sum(item["download_bytes"] or 0 for item in group["items"] if not item["only_on"])
    for item in group["items"]:
        sizes.update(dict.fromkeys(item["only_on"] or (), item["download_bytes"] or 0))
    if group["download_bytes"]:
        each = " to ".join(dict.fromkeys(_size(shared + pick(sizes.values())) for pick in (min, max)))
        included = " and ".join(dict.fromkeys(item["subject"] for item in named if item["download_bytes"]))
        yield f"Download: {each} for each node{f', including {_short(included)}' if included else ''}"
    if unknown := list(dict.fromkeys(item["subject"] for item in named if item["download_bytes"] is None)):
        yield f"Download, of unknown size: {_short(', '.join(unknown))}"


def _waiters(items: Sequence[PlannedItem], group: Group) -> str:
    """Whom the items wait for, on the first few nodes."""
    waiting = [item for item in items if item["waits_for"]]
    texts = [
        (f"on {_hosts(item['only_on'])} " if item["only_on"] else "") + _short(str(item["waits_for"]).rstrip("."))
        for item in waiting[:_MOST_WAITERS]
    ]
    if others := {host for item in waiting[_MOST_WAITERS:] for host in item["only_on"] or group["hosts"]}:
        texts.append(f"and something else is in the way on {counted(len(others), 'more node')}")
    return "; ".join(texts)


def _checks(plan: Plan) -> Iterator[str]:
    def listed(checks: Mapping[str, Sequence[str]]) -> str:
        hosts = list(dict.fromkeys(host for names in checks.values() for host in names))
        return f"{_short(', '.join(checks))}, on {_hosts(hosts)}"

    if plan["faults"]:
        yield f"These may still fail afterwards: {listed(plan['faults'])}"
    if plan["should_fix"]:
        yield f"The planned work should fix these: {listed(plan['should_fix'])}"


def _only(items: Sequence[PlannedItem], group: Group) -> str:
    """Which of the group's hosts have one of the items, unless all do."""
    hosts = list(dict.fromkeys(host for item in items for host in item["only_on"] or group["hosts"]))
    if len(hosts) == len(group["hosts"]):
        return ""
    return f" (only {host_list(hosts) if len(hosts) <= _MOST_HARMLESS else counted(len(hosts), 'node')})"


def _hosts(hosts: Sequence[str]) -> str:
    folded = host_list(hosts)
    if len(folded) > _MOST_HOST_CHARACTERS and len(hosts) > 1:
        return f"{_short(host_list(hosts[:3]))} and others ({len(hosts):,} nodes)" if hosts[3:] else _short(folded)
    return f"{folded} ({len(hosts):,} nodes)" if len(hosts) > _MOST_HARMLESS else _short(folded)


def _aside(details: Sequence[str]) -> str:
    return f" ({_short(', '.join(details))})" if details else ""


def _short(text: str) -> str:
    return text if len(text) <= _MOST_TEXT_CHARACTERS else f"{text[:_MOST_TEXT_CHARACTERS]}…"


def _cut(lines: list[str], most: int) -> list[str]:
    return lines if len(lines) <= most else [*lines[: most - 1], f"And {len(lines) - most + 1} more, in plan.json"]


def _size(size_bytes: int) -> str:
    for unit, scale in (("TiB", 2**40), ("GiB", 2**30), ("MiB", 2**20)):
        if size_bytes >= scale:
            return f"{size_bytes / scale:.1f} {unit}"
    return f"{size_bytes / 2**10:.0f} KiB"
