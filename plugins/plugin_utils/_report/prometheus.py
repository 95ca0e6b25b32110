"""The report as a file for node_exporter's text file collector."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from typing import Any, get_args

from . import changes, quarantine
from .grades import GRADES, RANK, grade
from .model import SHOWN_STANDINGS, Bandwidth, FleetGpus, NodeReport, Report, ShownStanding, Unusable
from .printable import one_line
from .slots import identity
from .versions import versions

_Sample = tuple[str, Mapping[str, object], float | None]

_HELP = {
    "report_created_timestamp_seconds": "When the report was made.",
    "nodes": "Nodes of each standing. One that is ok and still in quarantine counts as quarantined.",
    "gpus_expected": "The GPUs that the fleet should have.",
    "gpus_usable": "The GPUs that were tested, have no fault and are in a node that is in service.",
    "gpus_unusable": "The other GPUs, by reason.",
    "nodes_uncounted": "GPU nodes whose number of GPUs is not known.",
    "node_gpus_expected": "The GPUs that the node should have.",
    "node_gpus_usable": "The node's usable GPUs.",
    "gpu_missing_info": "A slot whose GPU is missing or lost, with the last serial number or UUID that was read there.",
    "nodes_quarantined": "Nodes in quarantine, of any standing.",
    "node_quarantined": "Whether the node was in quarantine when it was last read.",
    "node_quarantined_since_timestamp_seconds": "When the node's quarantine began.",
    "nodes_changed": "Nodes of the last run on which something has changed since the run before.",
    "nodes_left_out": "GPU nodes of the inventory that were outside --limit.",
    "node_reachable": "Whether the node answered.",
    "node_checked_timestamp_seconds": "When the node's result was taken, which may be before the report was made.",
    "node_standing": "1 for the node's standing, 0 for the others.",
    "node_versions_info": "What the node runs. A label is empty where it could not be read.",
    "check_status": f"The worst finding of the check: {', '.join(f'{RANK[word]} {word}' for word in GRADES)}.",
    "waiver_expiry_timestamp_seconds": "When the first waiver of this check and state stops holding.",
    "rail_bandwidth_bytes_per_second": "The latest RDMA bandwidth of a rail.",
    "rail_floor_bytes_per_second": "The least bandwidth that the rail should have.",
    "copy_bandwidth_bytes_per_second": "The latest memory copy bandwidth of a GPU.",
    "all_reduce_bus_bandwidth_bytes_per_second": "The latest bus bandwidth of an all-reduce with the node.",
    "bandwidth_measured_timestamp_seconds": "When the node's bandwidth figures were measured.",
}
_BYTES_PER_GBIT = 1e9 / 8
_DAY_S = 86400


def render(report: Report) -> str:
    series: dict[str, dict[str, float]] = {name: {} for name in _HELP}
    cluster = _label("cluster", report["cluster"])
    for name, labels, value in _samples(report):
        if value is not None and math.isfinite(value):
            # A repeated series would make node_exporter report an error at every scrape.
            series[name].setdefault(",".join([cluster, *(_label(*pair) for pair in labels.items())]), value)
    lines = []
    for name, values in series.items():
        if values:
            lines += [f"# HELP gpufleet_{name} {_HELP[name]}", f"# TYPE gpufleet_{name} gauge"]
            lines += [f"gpufleet_{name}{{{labels}}} {round(value)}" for labels, value in values.items()]
    return "\n".join(lines) + "\n"


def _label(name: str, value: object) -> str:
    text = one_line(str(value)).replace("\\", "\\\\").replace('"', '\\"')
    return f'{name}="{text}"'


def _samples(report: Report) -> Iterator[_Sample]:
    yield "report_created_timestamp_seconds", {"playbook": report["playbook"]}, _seconds(report["created"])
    standings = quarantine.shown_standings(report)
    counts = Counter(standings.values())
    for standing in SHOWN_STANDINGS:
        yield "nodes", {"standing": standing}, counts[standing]
    yield "nodes_left_out", {}, len(report["left_out"])
    for node in report["nodes"]:
        yield "node_checked_timestamp_seconds", {"node": node["name"]}, _seconds(node.get("checked", report["created"]))
        yield from _node(node, standings[node["name"]])
    yield from _quarantines(report)
    if "gpus" in report:
        yield from _gpus(report["gpus"])
    if "changes" in report:
        yield "nodes_changed", {}, len(changes.changed_hosts(report["changes"]))
    for waiver in sorted(report["waivers"], key=lambda waiver: waiver["expires"]):
        labels = {"check": waiver["check"], "state": waiver["state"]}
        yield "waiver_expiry_timestamp_seconds", labels, _seconds(waiver["expires"], later_s=_DAY_S)
    yield from _bandwidth(report["bandwidth"])


def _quarantines(report: Report) -> Iterator[_Sample]:
    quarantined = report.get("quarantined", {})
    yield "nodes_quarantined", {}, len(quarantined)
    for node in report["nodes"]:
        yield "node_quarantined", {"node": node["name"]}, int(node["name"] in quarantined)
    for host, record in quarantined.items():
        yield "node_quarantined_since_timestamp_seconds", {"node": host}, _seconds(record["since"])


def _gpus(gpus: FleetGpus) -> Iterator[_Sample]:
    yield "gpus_expected", {}, gpus["expected"]
    yield "gpus_usable", {}, gpus["usable"]
    for reason in get_args(Unusable):
        yield "gpus_unusable", {"reason": reason}, gpus["unusable"].get(reason, 0)
    yield "nodes_uncounted", {}, len(gpus["uncounted"])
    for host, own in gpus["nodes"].items():
        yield "node_gpus_expected", {"node": host}, own["expected"] or None
        yield "node_gpus_usable", {"node": host}, own["usable"]
        for slot in (slot for slot in own["slots"] if slot["is_missing"]):
            yield "gpu_missing_info", {"node": host, "slot": slot["pci_address"], "serial": identity(slot) or ""}, 1


def _node(node: NodeReport, own_standing: ShownStanding) -> Iterator[_Sample]:
    host = {"node": node["name"]}
    yield "node_reachable", host, 0 if node["standing"] == "unreachable" else 1
    for standing in SHOWN_STANDINGS:
        yield "node_standing", {**host, "standing": standing}, 1 if own_standing == standing else 0
    if node["facts"]:
        yield "node_versions_info", host | {key: text or "" for key, text in versions(node["facts"]).items()}, 1
    worst: dict[str, int] = {}
    for entry in node["findings"]:
        worst[entry["check"]] = max(worst.get(entry["check"], 0), RANK[grade(entry)])
    for check, rank in worst.items():
        yield "check_status", {**host, "check": check}, rank


def _bandwidth(bandwidth: Bandwidth) -> Iterator[_Sample]:
    for host, rails in bandwidth["rails"].items():
        yield "bandwidth_measured_timestamp_seconds", {"node": host, "test": "rails"}, _seconds(rails["measured"])
        for figure in rails["figures"]:
            labels = {"node": host, "rail": figure["rail"]}
            yield "rail_floor_bytes_per_second", labels, figure["floor_gbps"] * _BYTES_PER_GBIT
            for direction, value in _directions(figure, ("send", "receive"), "gbps", _BYTES_PER_GBIT):
                yield "rail_bandwidth_bytes_per_second", {**labels, "direction": direction}, value
    for host, tests in bandwidth.get("all_reduces", {}).items():
        for name, test in tests.items():
            yield "bandwidth_measured_timestamp_seconds", {"node": host, "test": name}, _seconds(test["measured"])
            about = {"node": host, "test": name, "ranks": test["ranks"]}
            yield "all_reduce_bus_bandwidth_bytes_per_second", about, test["bus_gbytes_per_s"] * 1e9
    for host, copies in bandwidth["copies"].items():
        yield "bandwidth_measured_timestamp_seconds", {"node": host, "test": "copies"}, _seconds(copies["measured"])
        for copy in copies["figures"]:
            ways = ("host_to_device", "device_to_host", "device_to_device")
            for direction, value in _directions(copy, ways, "gbytes_per_s", 1e9):
                labels = {"node": host, "gpu": copy["gpu"], "direction": direction}
                yield "copy_bandwidth_bytes_per_second", labels, value


def _directions(figure: Mapping[str, Any], ways: tuple[str, ...], unit: str, factor: float) -> list[tuple[str, float]]:
    return [(way, figure[f"{way}_{unit}"] * factor) for way in ways if figure[f"{way}_{unit}"] is not None]


def _seconds(moment: str, later_s: int = 0) -> float | None:
    try:
        return datetime.fromisoformat(moment).replace(tzinfo=UTC).timestamp() + later_s
    except ValueError:
        return None
