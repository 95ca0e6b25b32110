"""Findings as lines for a terminal, with like findings of many hosts shown once."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from ...module_utils._core.findings import DRIFT, PENDING, UNREACHABLE, UNTESTED, Finding, Run
from .._core.host_list import host_list
from . import problems
from .commands import command
from .model import Invocation
from .wording import wording

_ORDER = ("FAIL", "UNKNOWN", "DRIFT", "PENDING", "WARN", "WAIVED")
_INDENT = " " * 8
#: The id of these checks is not printed, since the label or the subject already says it.
SELF_EVIDENT = (PENDING, UNREACHABLE, UNTESTED, "error")


@dataclass(frozen=True)
class Paragraph:
    label: str
    text: str


class _Topic(NamedTuple):
    """What the hosts of one paragraph have in common."""

    label: str
    check: str
    subject: str
    expected: str
    found: str
    advice: str
    pending_work: str
    next_run: Run | None


def label(item: Finding) -> str:
    if "waiver" in item:
        return "WAIVED"
    if item["check"].startswith(DRIFT):
        return "DRIFT"
    return "PENDING" if item["check"] == PENDING else item["status"].upper()


def paragraphs(findings: Mapping[str, Sequence[Finding]], how: Invocation | None = None) -> list[Paragraph]:
    """One for each cause, the worst first. What passed or does not apply is left out."""
    hosts: dict[_Topic, list[str]] = {}
    effects: dict[_Topic, list[str]] = {}
    for host, items in findings.items():
        for problem in problems.of(items):
            item = problem.lead
            if label(item) in _ORDER:
                # Pending work says why the cause is not yet fixed. Other effects are only named.
                pending = (wording(other).found for other in problem.consequences if other["check"] == PENDING)
                texts = (*_headline_and_details(item), _advice(item), "\n".join(pending))
                topic = _Topic(label(item), item["check"], *texts, item.get("next_run"))
                hosts.setdefault(topic, []).append(host)
                effects.setdefault(topic, []).extend(filter(None, map(_name, problem.consequences)))
    ordered = sorted(hosts, key=lambda topic: _ORDER.index(topic.label))
    return [_paragraph(topic, list(dict.fromkeys(hosts[topic])), effects[topic], how) for topic in ordered]


def _headline_and_details(item: Finding) -> tuple[str, str, str]:
    """The subject, what was expected and what was found. Two versions or numbers fit in the headline."""
    if all(re.fullmatch(r"[0-9]\S*", item[key]) for key in ("expected", "found")):
        return f"{item['subject']} {item['found']}, expected {item['expected']}", "", ""
    return item["subject"], *wording(item)


def _name(consequence: Finding) -> str | None:
    if consequence["check"] == PENDING:
        return None
    return consequence["subject"] if consequence["check"] in SELF_EVIDENT else consequence["check"]


def _advice(item: Mapping[str, Any]) -> str:
    waiver = item.get("waiver")
    return f"Waived until {waiver['expires']}: {waiver['reason']}" if waiver else str(item["remedy"])


def _paragraph(topic: _Topic, hosts: list[str], effects: list[str], how: Invocation | None) -> Paragraph:
    fields = (
        ("expected: ", topic.expected),
        ("found:    " if topic.expected else "", topic.found),
        ("effects:  ", ", ".join(dict.fromkeys(effects))),
        ("", topic.pending_work),
        ("", topic.advice),
        ("next:     ", command(how, topic.next_run, hosts)),
    )
    body = [name + text.replace("\n", "\n" + " " * len(name)) for name, text in fields if text]
    title = f"{topic.label:<8}{host_list(hosts)}: {topic.subject}"
    if topic.check not in SELF_EVIDENT:
        # A waiver needs the check's id.
        title += f"  [{topic.check}]"
    return Paragraph(topic.label, harmless("\n".join([title, *body]).replace("\n", f"\n{_INDENT}")))


def harmless(text: str) -> str:
    """Text from a node must not be able to move the cursor or recolour the operator's terminal."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", " ", text)
