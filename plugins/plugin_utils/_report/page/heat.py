"""Bandwidth figures as heat maps."""

from __future__ import annotations

import math
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import median_high
from typing import Any, NamedTuple

from ..model import Report
from .equipment import gpu_nodes
from .hosts import Hosts, hosts

_SHADES = ("low", "h1", "h2", "h3")
_RAILS = {"send_gbps": "Send, by rail", "receive_gbps": "Receive, by rail"}
_COPIES = {
    "host_to_device_gbytes_per_s": "Host to device, by GPU",
    "device_to_host_gbytes_per_s": "Device to host, by GPU",
    "device_to_device_gbytes_per_s": "Within the device, by GPU",
}
#: The thresholds between shades, as a share of the floor for a rail and of the median for a copy.
_RAIL_STEPS = (1.0, 1.04, 1.08)
_COPY_STEPS = (0.8, 0.9, 0.97)


class Cell(NamedTuple):
    text: str
    shade: str


@dataclass(frozen=True)
class Row:
    hosts: Hosts
    measured: str
    floor: str
    cells: list[Cell]
    is_problem: bool


@dataclass(frozen=True)
class HeatMap:
    groups: list[str]
    indices: list[int]
    rows: list[Row]
    legend: list[Cell]
    #: The nodes that answered and could have figures, but have none.
    missing: Hosts


_ABSENT = Cell("", "")
_NO_RESULT = Cell("?", "unknown")


def rails(report: Report) -> HeatMap:
    measurements = _of_nodes(report, report["bandwidth"]["rails"])
    indices = _indices(measurements, "rail")
    rows = []
    for host, own in measurements.items():
        figures = {figure["rail"]: figure for figure in own["figures"]}
        cells = [
            _cell(figures[rail][key], figures[rail]["floor_gbps"], _RAIL_STEPS) if rail in figures else _ABSENT
            for key in _RAILS
            for rail in indices
        ]
        floors = sorted({figure["floor_gbps"] for figure in own["figures"]})
        rows.append(_row(host, own["measured"], ", ".join(f"{floor:.4g}" for floor in floors), cells))
    return _map(_missing(report, measurements, "adapters"), _RAILS, indices, rows, _legend(_RAIL_STEPS, "the floor"))


def copies(report: Report) -> HeatMap:
    measurements = _of_nodes(report, report["bandwidth"]["copies"])
    indices = _indices(measurements, "gpu")
    peers = {node["name"]: (node["peers"], "" if node["peers"] else node["name"]) for node in report["nodes"]}
    values: dict[tuple[object, str], list[float]] = {}
    for host, own in measurements.items():
        for key in _COPIES:
            values.setdefault((peers[host], key), []).extend(one[key] for one in own["figures"] if _is_figure(one[key]))
    usual = {key: median_high(group or [0.0]) for key, group in values.items()}
    rows = []
    for host, own in measurements.items():
        figures = {figure["gpu"]: figure for figure in own["figures"]}
        cells = [
            _cell(figures[gpu][key], usual[peers[host], key], _COPY_STEPS) if gpu in figures else _ABSENT
            for key in _COPIES
            for gpu in indices
        ]
        rows.append(_row(host, own["measured"], "", cells))
    return _map(
        _missing(report, measurements, "gpus"), _COPIES, indices, rows, _legend(_COPY_STEPS, "the median of its peers")
    )


def _of_nodes(report: Report, measurements: Mapping[str, Any]) -> dict[str, Any]:
    names = (node["name"] for node in report["nodes"])
    return {name: measurements[name] for name in names if name in measurements and measurements[name]["figures"]}


def _indices(measurements: Mapping[str, Any], key: str) -> list[int]:
    return sorted({figure[key] for own in measurements.values() for figure in own["figures"]})


def _is_figure(value: float | None) -> bool:
    return value is not None and math.isfinite(value)


def _cell(value: float, reference: float, steps: Sequence[float]) -> Cell:
    if not _is_figure(value):
        return _NO_RESULT
    shade = _SHADES[bisect_right(steps, value / reference)] if reference > 0 else _SHADES[-1]
    # Rounded down, so that a figure just under its floor does not read as equal to it.
    text = str(int(value)) if value >= 100 else f"{int(round(value * 10, 6)) / 10:.1f}"
    return Cell(f"\N{BLACK DOWN-POINTING SMALL TRIANGLE}{text}" if shade == "low" else text, shade)


def _row(host: str, measured: str, floor: str, cells: list[Cell]) -> Row:
    return Row(hosts([host]), measured, floor, cells, any(cell.shade in ("low", "unknown") for cell in cells))


def _legend(steps: Sequence[float], reference: str) -> list[Cell]:
    least = reference if steps[0] == 1 else f"{steps[0]:.0%} of {reference}"
    texts = [f"under {least}", f"from {steps[0]:.0%} of it", *(f"from {step:.0%}" for step in steps[1:])]
    return [Cell(*pair) for pair in zip(texts, _SHADES, strict=True)]


def _missing(report: Report, measurements: Mapping[str, Any], devices: str) -> Hosts:
    return hosts(
        node["name"]
        for node in gpu_nodes(report["nodes"])
        if node["name"] not in measurements and node["standing"] != "unreachable" and node["facts"].get(devices) != []
    )


def _map(missing: Hosts, groups: Mapping[str, str], indices: list[int], rows: list[Row], legend: list[Cell]) -> HeatMap:
    return HeatMap(list(groups.values()), indices, sorted(rows, key=lambda row: not row.is_problem), legend, missing)
