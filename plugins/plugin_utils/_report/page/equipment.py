"""What the nodes are made of: versions, topology, serial numbers and firmware."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ..model import NodeReport, Slot
from ..slots import identity
from ..versions import versions
from .hosts import Hosts, hosts


class Version(NamedTuple):
    text: str | None
    is_outlier: bool


@dataclass(frozen=True)
class VersionRow:
    hosts: Hosts
    #: Empty for nodes that were not read.
    cells: tuple[Version, ...]
    is_unreachable: bool
    is_problem: bool


@dataclass(frozen=True)
class Topology:
    hosts: Hosts
    is_outlier: bool
    columns: list[str]
    #: Each device's links, as the text and its kind.
    rows: list[tuple[str, list[tuple[str, str]]]]


@dataclass(frozen=True)
class Serials:
    hosts: Hosts
    node: NodeReport
    #: Devices under the model and firmware that they share.
    gpus: dict[str, str]
    adapters: dict[str, str]


def gpu_nodes(nodes: Sequence[NodeReport]) -> list[NodeReport]:
    """The equipment of a client, or of a host that is only a server, is not read."""
    return [node for node in nodes if node.get("is_gpu_node", True)]


def version_rows(nodes: Sequence[NodeReport]) -> list[VersionRow]:
    """The most common row comes first, so that outliers can be compared with it."""
    alike: dict[tuple[tuple[Version, ...], bool], list[str]] = {}
    for node in (node for node in nodes if node.get("is_gpu_node", True) or node.get("is_client")):
        alike.setdefault((_versions(node), node["standing"] == "unreachable"), []).append(node["name"])
    rows = [
        VersionRow(hosts(names), cells, lost, not cells or any(cell.is_outlier for cell in cells))
        for (cells, lost), names in alike.items()
    ]
    return sorted(rows, key=lambda row: (not row.cells, row.is_problem, -row.hosts.count))


def _versions(node: NodeReport) -> tuple[Version, ...]:
    if not node["facts"]:
        return ()
    texts = versions(node["facts"])
    if texts["gpu_model"] and node["facts"]["gpus"]:
        texts["gpu_model"] = f"{len(node['facts']['gpus'])} \N{MULTIPLICATION SIGN} {texts['gpu_model']}"
    if others := node["facts"].get("other_toolkits"):
        texts["cuda"] = f"{texts['cuda']}, and also {', '.join(others)}"
    odd = {"gpu_model" if key == "gpu_count" else key for key in node["outliers"]}
    return tuple(Version(text, key in odd) for key, text in texts.items())


def topologies(nodes: Sequence[NodeReport]) -> list[Topology]:
    alike: dict[frozenset[tuple[str, frozenset[tuple[str, str]]]], list[NodeReport]] = {}
    for node in nodes:
        if matrix := node["facts"].get("topology"):
            key = frozenset((device, frozenset(links.items())) for device, links in matrix.items())
            alike.setdefault(key, []).append(node)
    groups = sorted(alike.values(), key=len, reverse=True)
    usual = {node["peers"]: node for members in reversed(groups) for node in members if not _is_miswired(node)}
    return [_topology(members, usual) for members in groups]


def _is_miswired(node: NodeReport) -> bool:
    return "topology" in node["outliers"]


def _topology(members: list[NodeReport], usual: Mapping[str | None, NodeReport]) -> Topology:
    matrix = members[0]["facts"]["topology"]
    devices = {*matrix, *(other for links in matrix.values() for other in links)}
    columns = sorted(devices, key=lambda name: (not name.startswith("GPU"), len(name), name))
    # The matrix is symmetric, and how adapters reach each other matters to no job.
    shown = [name for name in columns if name.startswith("GPU")] or columns
    outlier = next(filter(_is_miswired, members), None)
    model = usual.get(outlier["peers"], outlier)["facts"]["topology"] if outlier else matrix
    rows = [
        (name, [_link(*(links.get(name, {}).get(other, "") for links in (matrix, model))) for other in columns])
        for name in shown
    ]
    return Topology(hosts(node["name"] for node in members), outlier is not None, columns, rows)


def _link(text: str, usual: str) -> tuple[str, str]:
    if text != usual:
        return f"\N{NOT EQUAL TO}{text}", "warn"
    return text, "h3" if text.startswith("NV") else {"PIX": "h2", "PXB": "h2", "PHB": "h1", "NODE": "h1"}.get(text, "")


def serials(node: NodeReport, slots: Sequence[Slot] = ()) -> Serials:
    filled = {slot["pci_address"] for slot in slots if not slot["is_missing"]}
    missing = {slot["pci_address"] for slot in slots} - filled
    answering = [gpu for gpu in node["facts"].get("gpus") or () if gpu["pci_address"] not in missing]
    read = {gpu["pci_address"] for gpu in answering}
    gpus = _under_headings(
        (
            f"{gpu['name'] or 'Unknown model'}, VBIOS {gpu['vbios'] or 'not read'}",
            f"GPU{gpu['index']}",
            gpu["serial"] or gpu["uuid"],
        )
        for gpu in answering
    )
    adapters = _under_headings(
        (
            f"{port['board_id'] or port['pci_id'] or 'Unknown board'}, firmware {port['firmware'] or 'not read'}",
            port["name"].replace(" port ", ":"),
            port["guid"],
        )
        for port in node["facts"].get("adapters") or ()
    )
    remembered = [slot for slot in slots if identity(slot) and (slot["is_missing"] or slot["pci_address"] not in read)]
    gpus |= _under_headings(
        ("Missing, last known as" if slot["is_missing"] else "Last known", slot["pci_address"], identity(slot))
        for slot in remembered
    )
    return Serials(hosts([node["name"]]), node, gpus, adapters)


def _under_headings(devices: Iterable[tuple[str, str, str | None]]) -> dict[str, str]:
    """As running text: an element for each device would be most of a large page."""
    lines: dict[str, list[str]] = {}
    for heading, name, serial in devices:
        lines.setdefault(heading, []).append(f"{name} {serial or 'not read'}".replace(" ", "\N{NO-BREAK SPACE}"))
    return {heading: "   ".join(parts) for heading, parts in lines.items()}
