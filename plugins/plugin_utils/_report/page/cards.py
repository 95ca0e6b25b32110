"""A card for each cause, with equal causes on several nodes sharing one."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, cast

from ....module_utils._core.findings import Finding, Run
from .. import problems
from ..commands import command
from ..grades import RANK, grade
from ..model import Entry, Invocation, NodeReport
from ..wording import wording
from .hosts import Hosts, hosts

_LONGEST_TEXT = 4000
_EXAMPLES = 3


class Topic(NamedTuple):
    """What the findings on one card share. What was found may differ."""

    grade: str
    check: str
    subject: str
    expected: str
    remedy: str
    waiver: str
    next_run: Run | None


class Consequence(NamedTuple):
    grade: str
    check: str
    text: str


@dataclass(frozen=True)
class Card:
    anchor: str
    topic: Topic
    hosts: Hosts
    found: list[tuple[str, Hosts]]
    consequences: list[tuple[Consequence, Hosts]]
    command: str


@dataclass(frozen=True)
class Passed:
    check: str
    hosts: Hosts
    examples: list[str]
    more: int


def _topic(entry: Entry) -> Topic:
    waiver = entry.get("waiver")
    waived = f"Until {waiver['expires']} (without it: {waiver['status']}). {waiver['reason']}" if waiver else ""
    subject, expected, remedy, waived = map(
        _clipped, (entry["subject"], wording(entry).expected, entry["remedy"], waived)
    )
    return Topic(grade(entry), entry["check"], subject, expected, remedy, waived, entry.get("next_run"))


def topics(node: NodeReport) -> Iterator[tuple[Topic, problems.Problem]]:
    return ((_topic(cast("Entry", problem.lead)), problem) for problem in problems.of(node["findings"]))


def cards(nodes: Sequence[NodeReport], how: Invocation | None) -> dict[Topic, Card]:
    """Everything but what passed, the worst and then the most widespread first."""
    folded: dict[Topic, list[tuple[str, problems.Problem]]] = {}
    for node in nodes:
        for topic, problem in topics(node):
            folded.setdefault(topic, []).append((node["name"], problem))
    order = sorted(folded, key=lambda key: (-RANK[key.grade], -len(folded[key]), key[:-1]))
    return {key: _card(f"f{number}", key, folded[key], how) for number, key in enumerate(order, 1)}


def passed(nodes: Sequence[NodeReport]) -> list[Passed]:
    names: dict[str, list[str]] = {}
    seen: dict[str, dict[tuple[str, str], None]] = {}
    for node in nodes:
        for entry in node["findings"]:
            if entry["status"] == "pass":
                names.setdefault(entry["check"], []).append(node["name"])
                seen.setdefault(entry["check"], {})[entry["subject"], entry["found"]] = None
    return [
        Passed(
            check,
            hosts(names[check]),
            [_clipped(": ".join(filter(None, pair))) for pair in list(seen[check])[:_EXAMPLES]],
            max(0, len(seen[check]) - _EXAMPLES),
        )
        for check in sorted(names)
    ]


def _card(anchor: str, topic: Topic, members: list[tuple[str, problems.Problem]], how: Invocation | None) -> Card:
    found: dict[str, list[str]] = {}
    consequences: dict[Consequence, list[str]] = {}
    for name, problem in members:
        found.setdefault(_found(cast("Entry", problem.lead)), []).append(name)
        for item in problem.consequences:
            consequences.setdefault(_consequence(item), []).append(name)
    everyone = list(dict.fromkeys(name for name, _problem in members))
    return Card(
        anchor,
        topic,
        hosts(everyone),
        [(text, hosts(names)) for text, names in found.items()],
        [(item, hosts(names)) for item, names in consequences.items()],
        command(how, topic.next_run, everyone),
    )


def _found(entry: Entry) -> str:
    date = f" (on {entry['checked'][:10]}, and not tested since)" if "checked" in entry else ""
    return _clipped(wording(entry).found) + date


def _consequence(item: Finding) -> Consequence:
    found = wording(item).found
    return Consequence(grade(cast("Entry", item)), item["check"], _clipped(f"{item['subject']}: {found}"))


def _clipped(text: str) -> str:
    extra = len(text) - _LONGEST_TEXT
    return text if extra <= 0 else f"{text[:_LONGEST_TEXT]} [{extra:,} more characters in report.json]"
