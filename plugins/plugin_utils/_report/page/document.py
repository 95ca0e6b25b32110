"""report.html: one self-contained page."""

from __future__ import annotations

from collections import Counter

from .. import changes, quarantine
from ..model import Report, without_result
from . import all_reduces, equipment, gpus, heat, plots, templates, upgrades
from .cards import cards, passed
from .grid import grid
from .hosts import hosts
from .templates import STANDINGS, counted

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

    style, script = templates.read("page.css"), templates.read("filter.js")
    return templates.render(
        "page.html.j2",
        report=report,
        style=style,
        script=script,
        policy=templates.policy(style, script),
        plots=plots.plots(report),
        frame=plots,
        tests=_tests(report),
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
        serials=[equipment.serials(node, templates.slots(report, node["name"])) for node in equipment.gpu_nodes(nodes)],
        rails=heat.rails(report),
        copies=heat.copies(report),
        all_reduces=all_reduces.rows(report),
        unreachable=hosts(node["name"] for node in nodes if node["standing"] == "unreachable"),
        left_out=hosts(without_result(report)),
        older=_older(report),
    )


def _tests(report: Report) -> dict[tuple[str, str], list[str]]:
    """The nodes that have had an acceptance test, by its time and its level. The latest comes first."""
    tests: dict[tuple[str, str], list[str]] = {}
    for host, result in report.get("acceptance", {}).items():
        tests.setdefault((result["measured"], result["level"]), []).append(host)
    return dict(sorted(tests.items(), reverse=True))


def _older(report: Report) -> dict[tuple[str, str], list[str]]:
    """The nodes whose result is from an earlier run, by its time and its playbook."""
    runs: dict[tuple[str, str], list[str]] = {}
    for node in report["nodes"]:
        run = node.get("checked", report["created"]), node.get("playbook", report["playbook"])
        if run != (report["created"], report["playbook"]):
            runs.setdefault(run, []).append(node["name"])
    return dict(sorted(runs.items()))


def _verdict(report: Report, warned: bool, waived: bool) -> tuple[str, str, str]:
    """The mark, the headline and a sentence."""
    present = list(quarantine.shown_standings(report).values())
    if not present:
        return "skip", "Nothing was tested", "The run had no nodes."
    worst = next(standing for standing in STANDINGS if standing in present)
    mark, _name, headline = STANDINGS[worst]
    reservations = [word for word, applies in (("warnings", warned), ("waivers", waived)) if applies]
    if worst == "ok" and "gpus" in report and "missing" in report["gpus"]["unusable"]:
        # The finding that says so may be waived.
        mark, headline = "warn", "GPUs are missing"
    elif worst == "ok" and reservations:
        headline += " with " + " and ".join(reservations)
    sentence = f"{present.count('ok'):,} of {counted(len(present), 'node')} OK"
    if left_out := without_result(report):
        sentence += f"; {len(left_out):,} more left out"
    return "fail" if worst == "unreachable" else mark, headline, sentence
