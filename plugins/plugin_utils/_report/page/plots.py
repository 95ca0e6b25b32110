"""A plot of each figure of the acceptance tests across the fleet, with the slow GPUs named."""

from __future__ import annotations

import math
import statistics
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ..._acceptance.figures import FIGURES, shown
from ..._acceptance.model import NodeResult, Series
from ..model import Report
from .hosts import Hosts, hosts

#: In the units of the SVG's viewBox.
WIDTH, HEIGHT = 420, 176
LEFT, RIGHT, TOP, BOTTOM = 46, 414, 8, 156
_WORST_FIRST = ("fail", "unknown", "warn", "skip", "pass")
_LINE_HEIGHT, _LETTER_WIDTH = 11, 6
_MOST_LISTED, _LONGEST_LABEL, _MOST_TICKS = 8, 24, 5


class _Reading(NamedTuple):
    subject: str
    value: float
    status: str
    median: float | None = None


class _Drawn(NamedTuple):
    title: str
    unit: str
    subtitle: str
    #: By host.
    readings: Mapping[str, Sequence[_Reading]]
    #: The median and the limits. Where the nodes were tested at different times, those of the latest test.
    levels: Mapping[str, float | None]


class Point(NamedTuple):
    host: str
    subject: str
    value: float
    status: str
    median: float | None
    #: From 0 to 1.
    place: float


class Outlier(NamedTuple):
    """A node with slow GPUs, and the slowest of them."""

    hosts: Hosts
    host: str
    status: str
    text: str


class Label(NamedTuple):
    x: int
    y: int
    text: str
    anchor: str = "start"


@dataclass(frozen=True)
class Plot:
    title: str
    unit: str
    subtitle: str
    hosts: Hosts
    readings: int
    median: str | None
    #: By status, an SVG path with a dot for each place that has a reading.
    dots: dict[str, str]
    #: The height of the median and of the two limits, by their names.
    lines: dict[str, int]
    ticks: list[Label]
    ends: list[Label]
    labels: list[Label]
    outliers: list[Outlier]
    more: Hosts


def plots(report: Report) -> list[Plot]:
    results = report.get("acceptance", {})
    return [
        _plot(drawn) for drawn in (*_of_gpus(results), *_of_all_reduces(report, results), *_of_rails(report, results))
    ]


def _of_gpus(results: Mapping[str, NodeResult]) -> Iterator[_Drawn]:
    groups: dict[tuple[str, str, str], dict[str, Series]] = defaultdict(dict)
    for host, result in results.items():
        for series in (series for series in result["series"] if series["figure"] in FIGURES):
            groups[series["figure"], series["model"], series["conditions"]][host] = series
    order = list(FIGURES)
    for name, model, conditions in sorted(groups, key=lambda key: (order.index(key[0]), -len(groups[key]))):
        by_host = groups[name, model, conditions]
        latest = by_host[max(by_host, key=lambda host: results[host]["measured"])]
        readings = {
            host: [
                _Reading(f"GPU {gpus.replace('>', ' to ')}", value, status, own["median"])
                for gpus, value, status in zip(own["gpus"], own["values"], own["statuses"], strict=True)
            ]
            for host, own in by_host.items()
        }
        levels = {"median": latest["median"], "warn": latest["warn_below"], "fail": latest["fail_below"]}
        yield _Drawn(
            FIGURES[name].title, FIGURES[name].unit, ", ".join(filter(None, (model, conditions))), readings, levels
        )


def _of_all_reduces(report: Report, results: Mapping[str, NodeResult]) -> Iterator[_Drawn]:
    """Of a node alone and in a pair. The nodes of a larger group all have the same figure."""
    groups: dict[tuple[str, str], dict[str, list[_Reading]]] = defaultdict(dict)
    for host, result in results.items():
        gpus = len(result["gpus"])
        for item in report["bandwidth"].get("all_reduces", {}).get(host, {}).values():
            if 1 < item["ranks"] <= 2 * gpus and item["bus_gbytes_per_s"]:
                reading = _Reading(f"{item['ranks']} ranks", item["bus_gbytes_per_s"], item["status"])
                groups[item["test"], f"{gpus} x {result['gpus'][0]['name']}"][host] = [reading]
    for (test, model), readings in groups.items():
        yield _around_the_median("all-reduce", "bus bandwidth, GB/s", f"{test}, {model}", readings)


def _of_rails(report: Report, results: Mapping[str, NodeResult]) -> Iterator[_Drawn]:
    """The slower direction of each port."""
    groups: dict[float, dict[str, list[_Reading]]] = defaultdict(lambda: defaultdict(list))
    for host in (host for host in results if host in report["bandwidth"]["rails"]):
        for item in report["bandwidth"]["rails"][host]["figures"]:
            if rates := [rate for rate in (item["send_gbps"], item["receive_gbps"]) if rate is not None]:
                status = "pass" if min(rates) >= item["floor_gbps"] else "fail"
                groups[item["floor_gbps"]][host].append(_Reading(f"rail {item['rail']}", min(rates), status))
    for floor, readings in sorted(groups.items()):
        yield _around_the_median("RDMA rails", "Gb/s", f"with a floor of {floor:g}", readings, floor)


def _around_the_median(
    title: str, unit: str, subtitle: str, readings: Mapping[str, list[_Reading]], floor: float | None = None
) -> _Drawn:
    values = [item.value for own in readings.values() for item in own]
    median = statistics.median(values) if len(values) > 1 else None
    with_median = {host: [item._replace(median=median) for item in own] for host, own in readings.items()}
    return _Drawn(title, unit, subtitle, with_median, {"median": median, "fail": floor})


def _points(readings: Mapping[str, Sequence[_Reading]]) -> Iterator[Point]:
    """Each node has a stretch of the axis, along which its readings stand side by side."""
    for position, (host, own) in enumerate(readings.items()):
        for number, item in enumerate(own):
            yield Point(host, *item, (position + 0.15 + 0.7 * (number + 0.5) / len(own)) / len(readings))


def _plot(drawn: _Drawn) -> Plot:
    points = list(_points(drawn.readings))
    levels = {name: value for name, value in drawn.levels.items() if value is not None}
    values = [*(point.value for point in points), *levels.values()]
    room = max(0.1 * (max(values) - min(values)), 0.01 * max(values), 0.1)
    low, high = min(values) - room, max(values) + room

    def y(value: float) -> int:
        return round(BOTTOM - (value - low) / (high - low) * (BOTTOM - TOP))

    # Thousands of readings fall on the same few places.
    dots: dict[str, dict[str, None]] = {status: {} for status in reversed(_WORST_FIRST)}
    slow: dict[str, list[Point]] = defaultdict(list)
    for point in points:
        dots[point.status][f"M{_x(point) // 2 * 2} {y(point.value)}h0"] = None
        if point.status not in ("pass", "skip"):
            slow[point.host].append(point)
    slowest = sorted((min(own, key=lambda point: point.value) for own in slow.values()), key=lambda point: point.value)
    listed, names = slowest[:_MOST_LISTED], list(drawn.readings)
    ends = [Label(LEFT, HEIGHT - 6, _short(names[0])), Label(RIGHT, HEIGHT - 6, _short(names[-1]), "end")]
    return Plot(
        title=drawn.title,
        unit=drawn.unit,
        subtitle=drawn.subtitle,
        hosts=hosts(names),
        readings=len(points),
        median=shown(levels["median"]) if "median" in levels else None,
        dots={status: "".join(path) for status, path in dots.items() if path},
        lines={name: y(value) for name, value in levels.items()},
        ticks=[Label(LEFT - 5, y(value), f"{value:,g}", "end") for value in _ticks(low, high)],
        ends=ends[: len(names)],
        labels=_labels([(_x(point), y(point.value), _short(point.host)) for point in listed]),
        outliers=[_outlier(point, slow[point.host]) for point in listed],
        more=hosts(point.host for point in slowest[_MOST_LISTED:]),
    )


def _x(point: Point) -> int:
    return round(LEFT + point.place * (RIGHT - LEFT))


def _short(host: str) -> str:
    return host if len(host) <= _LONGEST_LABEL else f"{host[: _LONGEST_LABEL - 1]}\N{HORIZONTAL ELLIPSIS}"


def _ticks(low: float, high: float) -> list[float]:
    least = (high - low) / _MOST_TICKS
    unit = 10.0 ** math.floor(math.log10(least))
    step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= least)
    return [round(step * number, 6) for number in range(math.ceil(max(low, 0) / step), math.floor(high / step) + 1)]


def _labels(wanted: Sequence[tuple[int, int, str]]) -> list[Label]:
    """Beside each dot, on a side that has room. A name that would cover another is only in the list below."""
    taken: list[tuple[int, int, int]] = []
    labels = []
    for x, y, text in wanted:
        width = _LETTER_WIDTH * len(text)
        for start in (x + 7, x - 7 - width):
            end = start + width
            is_free = all(abs(y - row) >= _LINE_HEIGHT or end < left or start > right for left, right, row in taken)
            if is_free and start >= LEFT and end <= WIDTH:
                taken.append((start, end, y))
                labels.append(Label(start, y, text) if start > x else Label(end, y, text, "end"))
                break
    return labels


def _outlier(slowest: Point, own: Sequence[Point]) -> Outlier:
    text = f"{slowest.subject}: {shown(slowest.value)}"
    if slowest.median:
        text += f" ({slowest.value / slowest.median - 1:+.1%})"
    if len(own) > 1:
        text += f", and {len(own) - 1} more"
    status = min((point.status for point in own), key=_WORST_FIRST.index)
    return Outlier(hosts([slowest.host]), slowest.host, status, text)
