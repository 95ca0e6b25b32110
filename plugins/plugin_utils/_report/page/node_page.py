"""One node's acceptance test on a page of its own, to print or to send to the vendor."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from ....module_utils._core.findings import is_raised
from ..._acceptance.figures import FIGURES, GPU_COPY, shown
from ..._acceptance.model import NodeResult, Series
from ..grades import grade
from ..model import NodeReport, Report
from ..wording import wording
from . import templates


class Cell(NamedTuple):
    value: str
    status: str
    #: From the median of like GPUs.
    deviation: str
    retest: str
    earlier: str


class Row(NamedTuple):
    title: str
    unit: str
    median: str
    #: By the GPU's index, or for a copy by source>target.
    cells: dict[str, Cell]


def render(report: Report, node: NodeReport) -> str:
    """It has no command line, and of the inventory only the cluster's name and the report's note."""
    host, style = node["name"], templates.read("node.css")
    result, bandwidth = report["acceptance"][host], report["bandwidth"]
    raised = [(grade(item), item, wording(item)) for item in node["findings"] if is_raised(item)]
    statuses: dict[str, set[str]] = {}
    for item in node["findings"]:
        statuses.setdefault(item["check"], set()).add(item["status"])
    return templates.render(
        "node.html.j2",
        style=style,
        policy=templates.policy(style),
        report=report,
        node=node,
        facts=node["facts"],
        result=result,
        findings=sorted(raised, key=lambda entry: list(templates.MARKS).index(entry[0])),
        blamed={device for item in node["findings"] if item["status"] == "fail" for device in item.get("devices", ())},
        # A GPU that has stopped answering is in the fleet's memory only.
        missing=[slot for slot in templates.slots(report, host) if slot["is_missing"]],
        rows=list(_rows(result, of_pairs=False)),
        pairs=list(_rows(result, of_pairs=True)),
        rails=bandwidth["rails"].get(host),
        all_reduces=list(bandwidth.get("all_reduces", {}).get(host, {}).values()),
        passed=sorted(check for check, found in statuses.items() if "pass" in found and found <= {"pass", "skip"}),
    )


def _rows(result: NodeResult, of_pairs: bool) -> Iterator[Row]:
    for name, figure in FIGURES.items():
        if (figure.check == GPU_COPY) == of_pairs:
            for series in (series for series in result["series"] if series["figure"] == name):
                yield Row(figure.title, figure.unit, _shown(series["median"]), dict(_cells(series)))


def _cells(series: Series) -> Iterator[tuple[str, Cell]]:
    for position, gpus in enumerate(series["gpus"]):
        value, median = series["values"][position], series["median"]
        deviation = f"{value / median - 1:+.1%}" if median else ""
        others = _shown(series["retests"][position]), _shown(series["earlier"][position])
        yield gpus, Cell(shown(value), series["statuses"][position], deviation, *others)


def _shown(value: float | None) -> str:
    return "" if value is None else shown(value)
