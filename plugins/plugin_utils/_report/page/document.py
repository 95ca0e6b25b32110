"""report.html: one self-contained page."""

from __future__ import annotations

import hashlib
import re
from base64 import b64encode
from collections import Counter
from functools import cache
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from .. import changes, quarantine
from ..model import Report, Slot, without_result
from ..printable import printable
from ..text import SELF_EVIDENT
from ..versions import TITLES
from . import all_reduces, equipment, gpus, heat, upgrades
from .cards import cards, passed
from .grid import grid
from .hosts import hosts

_FOLDER = Path(__file__).parent

#: Symbols that common fonts have, and that none draws as an emoji.
_MARKS = {
    "fail": ("\N{MULTIPLICATION X}", "Fail"),
    "unknown": ("?", "Unknown"),
    "drift": ("\N{GREEK CAPITAL LETTER DELTA}", "Drift"),
    "pending": ("\N{RIGHT-POINTING DOUBLE ANGLE QUOTATION MARK}", "Pending"),
    "warn": ("!", "Warning"),
    "waived": ("W", "Waived"),
    "skip": ("\N{WHITE CIRCLE}", "Not tested"),
    "pass": ("\N{CHECK MARK}", "Pass"),
    "absent": ("\N{MIDDLE DOT}", "No finding"),
}
#: For each standing, the worst first: its mark, its name, and the verdict where it is the worst.
_STANDINGS = {
    "failed": ("fail", "Failed", "Failed"),
    "unreachable": ("unknown", "Unreachable", "Failed"),
    "drifted": ("drift", "Drifted", "Drift found"),
    "pending": ("pending", "Pending", "Work is pending"),
    "untested": ("skip", "Not tested", "Not fully tested"),
    "quarantined": ("warn", "Awaits resume", "Still in quarantine"),
    "ok": ("pass", "OK", "Passed"),
}
#: For each reason why a GPU is not usable: its mark, its name, and its words in a sentence.
_UNUSABLE = {
    "missing": ("fail", "Missing", "missing"),
    "faulty": ("fail", "Faulty", "faulty"),
    "unreachable": ("unknown", "Node unreachable", "unreachable"),
    "quarantined": ("warn", "Node in quarantine", "in quarantine"),
    "node_fault": ("fail", "Node fault", "stopped by a node fault"),
    "untested": ("skip", "Not tested", "not tested"),
}
_CHANGES = {
    "standing": "Standing",
    "quarantine_begun": "Quarantine begun",
    "quarantine_ended": "Quarantine ended",
    "gpu_lost": "GPU lost",
    "gpu_replaced": "GPU replaced",
    "gpu_back": "GPU back",
    "gpu_added": "GPU added",
    "cause_new": "New finding",
    "cause_changed": "Finding changed",
    "cause_gone": "Finding gone",
    "version": "Version",
}
_SECTIONS = {
    "Failures": ("fail", "unknown"),
    "Drift": ("drift",),
    "Pending work": ("pending",),
    "Warnings": ("warn",),
}


def render(report: Report) -> str:
    nodes, shown = report["nodes"], quarantine.shown_standings(report)
    by_topic = cards(nodes, report.get("invocation"))

    def having(*grades: str) -> list[object]:
        return [card for topic, card in by_topic.items() if topic.grade in grades]

    style, script = ((_FOLDER / name).read_text(encoding="utf-8") for name in ("page.css", "filter.js"))
    return (
        _environment()
        .get_template("page.html.j2")
        .render(
            report=report,
            style=Markup(style),
            script=Markup(script),
            policy=f"default-src 'none'; style-src {_csp_hash(style)}; script-src {_csp_hash(script)}; "
            "img-src data:; base-uri 'none'; form-action 'none'",
            verdict=_verdict(report, warned=bool(having("warn")), waived=bool(having("waived"))),
            sections={title: found for title, grades in _SECTIONS.items() if (found := having(*grades))},
            waived=having("waived"),
            unknown=having("unknown"),
            skipped=having("skip"),
            passed=passed(nodes),
            counts=Counter(shown.values()),
            standing_of=shown,
            quarantined=sorted(report.get("quarantined", {}).items(), key=lambda pair: pair[1]["since"]),
            unusable_rows=gpus.rows(report) if "gpus" in report else [],
            changed=len(changes.changed_hosts(report["changes"])) if "changes" in report else 0,
            upgrades=upgrades.rows(nodes),
            grid=grid(nodes, by_topic, report.get("quarantined", {})),
            version_rows=equipment.version_rows(nodes),
            topologies=equipment.topologies(nodes),
            no_topology=hosts(
                node["name"]
                for node in equipment.gpu_nodes(nodes)
                if node["standing"] != "unreachable" and not node["facts"].get("topology")
            ),
            serials=[equipment.serials(node, _slots(report, node["name"])) for node in equipment.gpu_nodes(nodes)],
            rails=heat.rails(report),
            copies=heat.copies(report),
            all_reduces=all_reduces.rows(report),
            unreachable=hosts(node["name"] for node in nodes if node["standing"] == "unreachable"),
            left_out=hosts(without_result(report)),
            older=_older(report),
        )
    )


def _slots(report: Report, host: str) -> list[Slot]:
    own = report["gpus"]["nodes"].get(host) if "gpus" in report else None
    return own["slots"] if own else []


def _older(report: Report) -> dict[tuple[str, str], list[str]]:
    """The nodes whose result is from an earlier run, by its time and its playbook."""
    runs: dict[tuple[str, str], list[str]] = {}
    for node in report["nodes"]:
        run = node.get("checked", report["created"]), node.get("playbook", report["playbook"])
        if run != (report["created"], report["playbook"]):
            runs.setdefault(run, []).append(node["name"])
    return dict(sorted(runs.items()))


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(_FOLDER),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        finalize=_shown,
        # The page is rendered once, so optimising its code costs more than it saves.
        optimized=False,
    )
    environment.globals.update(
        marks=_MARKS, standings=_STANDINGS, self_evident=SELF_EVIDENT, version_titles=list(TITLES.values())
    )
    environment.globals.update(unusable=_UNUSABLE, change_titles=_CHANGES, version_names={**TITLES, "bios": "BIOS"})
    environment.filters.update(moment=_moment, counted=_counted, number="{:,}".format, hosts=hosts)
    return environment


def _shown(value: object) -> object:
    """Every value passes through here, so no place in the template can forget it."""
    return value if isinstance(value, Markup) else printable(str(value))


def _csp_hash(text: str) -> str:
    return f"'sha256-{b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


def _moment(text: str) -> str:
    return re.sub(r"^([\d-]{10})T(\d\d:\d\d):\d\dZ$", r"\1 \2 UTC", text)


def _counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def _verdict(report: Report, warned: bool, waived: bool) -> tuple[str, str, str]:
    """The mark, the headline and a sentence."""
    present = list(quarantine.shown_standings(report).values())
    if not present:
        return "skip", "Nothing was tested", "The run had no nodes."
    worst = next(standing for standing in _STANDINGS if standing in present)
    mark, _name, headline = _STANDINGS[worst]
    reservations = [word for word, applies in (("warnings", warned), ("waivers", waived)) if applies]
    if worst == "ok" and "gpus" in report and "missing" in report["gpus"]["unusable"]:
        # The finding that says so may be waived.
        mark, headline = "warn", "GPUs are missing"
    elif worst == "ok" and reservations:
        headline += " with " + " and ".join(reservations)
    sentence = f"{present.count('ok'):,} of {_counted(len(present), 'node')} OK"
    if left_out := without_result(report):
        sentence += f"; {len(left_out):,} more left out"
    return "fail" if worst == "unreachable" else mark, headline, sentence
