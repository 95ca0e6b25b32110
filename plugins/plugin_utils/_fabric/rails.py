"""Matches compute ports across nodes of one model into rails, by position and network and never by name."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from ...module_utils._core.findings import UNTESTED, Finding, finding, is_bad, measured, of_kind
from ...module_utils._fabric import rails
from ...module_utils._health.rdma import links
from ...module_utils._probes import pci_tree
from ...module_utils._probes.pci_tree import Link
from ...module_utils._probes.rdma import ETHERNET, Port
from .._fleet import missing
from . import cabling
from .members import Member

#: The first EFA, as in a p4d, is older than RDMA write, which its provider in rdma-core got in 2023.
_EFA_WITHOUT_WRITE = "1d0f:efa0"


@dataclass(frozen=True)
class Endpoint:
    """A port that can take part in a test."""

    host: str
    #: The nodes' model, and the place among their rails.
    rail: tuple[str, int]
    port: Port = field(compare=False)
    network: str | None = field(compare=False)
    #: For one direction: the least that passes, and what a healthy port carries.
    floor_gbps: float = field(compare=False)
    full_gbps: float = field(compare=False)
    #: What its traffic passes through on its node.
    links: tuple[Link, ...] = field(compare=False)
    #: Set where it leads straight to another node, and not to a switch.
    cable: str | None = field(compare=False)

    @property
    def key(self) -> str:
        return f"{self.host} {self.port.name}"

    @property
    def segment(self) -> tuple[str, int | str]:
        """The same for ports that are sure to reach each other."""
        return (self.rail[0], self.cable) if self.cable else self.rail

    @property
    def narrow_link(self) -> str | None:
        """A PCIe link on its way that came up too slow for its floor."""
        slow = (link.name for link in self.links if link.trained_gbps and link.trained_gbps < self.floor_gbps)
        return next(slow, None)

    def may_reach(self, other: Endpoint) -> bool:
        """Across rails this is not certain: separate InfiniBand subnets often keep the default prefix."""
        same_network = self.network is not None and self.network == other.network
        return self != other and (self.segment == other.segment or (same_network and self.rail[0] == other.rail[0]))

    def competes_with(self, other: Endpoint) -> bool:
        """The two ports share a PCIe link that cannot carry both at full rate."""
        shared = [link for link in self.links if self.host == other.host and link in other.links]
        return any((link.gbps or 0) < self.full_gbps + other.full_gbps for link in shared)


@dataclass
class Layout:
    #: In the order of the hosts.
    endpoints: list[Endpoint] = field(default_factory=list)
    findings: dict[str, list[Finding]] = field(default_factory=lambda: defaultdict(list))


def lay_out(members: Sequence[Member]) -> Layout:
    layout, peers = Layout(), defaultdict(list)
    equipped = {member.model: member for member in members if member.survey["ports"]}
    for member in members:
        problem = _no_ports(member, equipped.get(member.model))
        if problem:
            layout.findings[member.host].append(problem)
        else:
            peers[member.model].append(member)
    for group in peers.values():
        _add(group, layout)
    return layout


def _no_ports(member: Member, peer: Member | None) -> Finding | None:
    """`peer` is a node of the same model that has ports."""
    status = member.survey["status"]
    if status == "timeout":
        return finding("fabric.ports", "unknown", "RDMA adapters", "", "They did not answer.", "See `dmesg`.")
    is_expected = member.profile("rails") or member.profile("rail_gbps") or member.settings["fabric_rails"]
    if status == "no_adapters" and not (is_expected or peer):
        return of_kind("no_adapter", finding(UNTESTED, "warn", "not tested", found="It has no RDMA adapter."))
    if status != "ok":
        found = "none on the PCI bus" if status == "no_adapters" else "on the PCI bus, with no driver"
        item = finding("fabric.ports", "fail", "RDMA adapters", "working adapters", found, "Run site.yml; see `dmesg`.")
        return measured(item, {}, list(_cards(peer)) if peer else [])
    return None


def _add(group: list[Member], layout: Layout) -> None:
    choices = _choose(group)
    networks = {member.host: _networks(member, choices[member.host]) for member in group}
    found = {member.host: list(choices[member.host].row) for member in group if not member.settings["fabric_rails"]}
    complete = [member.host for member in group if choices[member.host].present == member.profile("rails")]
    in_place = cabling.by_position(found, complete)
    table = {host: list(choice.row) for host, choice in choices.items()} | cabling.by_network(in_place, networks)
    cables = cabling.point_to_point(table, networks)
    width = max(map(len, table.values()))
    columns = [[port for row in table.values() for port in row[rail : rail + 1] if port] for rail in range(width)]
    best_gbps = max((port.rate_gbps or 0 for column in columns for port in column), default=0)
    in_use = {frozenset(port.device for port in row if port and port.has_link) for row in table.values()}
    # Two cables that cross over leave every node with the same list of names.
    is_only_crossed = len(in_use) == 1 and any(table[host] != row for host, row in in_place.items())
    usual = missing.Usual(map(_cards, group))
    for member in group:
        row, choice, findings = table[member.host], choices[member.host], layout.findings[member.host]
        obstacle = _obstacle(member, row)
        findings += [*_shortfall(member, choice, row, columns), *links.doubt("fabric.ports", choice)]
        findings += [obstacle] if obstacle else []
        # A missing adapter shifts the names of those after it.
        may_differ_in_names = is_only_crossed or None in row
        is_expected = choice.needs_all or not best_gbps
        for rail, port in enumerate(row):
            if port is None:
                continue
            is_used = any(peer.has_link or peer.is_configured for peer in columns[rail])
            if not is_used and not (is_expected and port in choice.needed):
                findings += _uncabled(member, port) if port in choice.needed else ()
                continue
            line_gbps = choice.line_gbps.get(port, best_gbps)
            link = links.verify(port, line_gbps, _floor(member, line_gbps))
            if link["status"] == "pass" and not member.profile("rails"):
                link = _slow_socket(port, choice) or link
            findings += [link, *(() if may_differ_in_names else _unusual_name(rail, port, columns[rail]))]
            if not is_bad(link) and not obstacle:
                layout.endpoints.append(_endpoint(member, rail, port, line_gbps, cables.get((member.host, port))))
        if any(item["check"] == "fabric.names" for item in findings):
            # A missing adapter that is no rail shifts the names too.
            findings += [missing.adapter_finding("fabric.ports", card) for card in usual.lacking(_cards(member))]


def _slow_socket(port: Port, choice: rails.Choice) -> Finding | None:
    """The test would not show it, since the devices on a socket take turns where it cannot carry them all."""
    if not (expected := links.socket_shortfall(port, choice)):
        return None
    found = f"it came up at {port.rate_gbps:g} Gb/s"
    return links.blaming(port, finding("fabric.link", "warn", links.title(port), expected, found, links.CABLE))


def _cards(member: Member) -> missing.Cards:
    ports = (port for port in member.survey["ports"] if port["pci_address"] and not port["is_virtual_function"])
    return {pci_tree.card(port["pci_address"]): port["pci_id"] for port in ports}


def _choose(group: list[Member]) -> dict[str, rails.Choice]:
    nodes = {member.host: member.inventory for member in group}
    kind = rails.compute_kind(list(nodes.values()), group[0].profile("rails"))
    return {
        member.host: rails.choose(
            nodes[member.host],
            member.profile("rails"),
            member.profile("rail_gbps"),
            member.settings["fabric_rails"],
            kind,
        )
        for member in group
    }


def _networks(member: Member, choice: rails.Choice) -> dict[Port, str]:
    found = {port: member.detail(port, "network") for port in choice.numbers if port.link_layer == ETHERNET}
    return {port: network for port, network in found.items() if network}


def _floor(member: Member, gbps: float) -> float:
    stated: float | None = member.settings["fabric_min_gbps"]
    return gbps * member.settings["fabric_min_percent"] / 100 if stated is None else stated


def _endpoint(member: Member, rail: int, port: Port, line_gbps: float, cable: str | None) -> Endpoint:
    way = "links_to_gpu" if member.settings["fabric_gpu_memory"] else "links_to_memory"
    path = [Link(**link) for link in member.detail(port, way)]
    narrowest = [link.gbps for link in path if link.gbps]
    if port.chip_guid:
        # A chip with two links to the host, as in a DGX Spark, shows each socket on both.
        path.append(Link(f"socket {port.socket} of {port.chip_guid}", port.rate_gbps))
    floor_gbps = _floor(member, min([line_gbps, *narrowest]))
    full_gbps = min([port.rate_gbps or line_gbps, *narrowest])
    network = member.detail(port, "network")
    return Endpoint(member.host, (member.model, rail), port, network, floor_gbps, full_gbps, tuple(path), cable)


def _uncabled(member: Member, port: Port) -> Iterator[Finding]:
    """A profile that gives a rate and no count, as for a DGX Spark, may have unused sockets."""
    if member.profile("rails") or not member.profile("rail_gbps"):
        found, remedy = (
            "It has no link here or on any node of the same model, and was left out.",
            "If it is spare, set fabric_rails.",
        )
        yield links.blaming(port, finding("fabric.link", "warn", links.title(port), found=found, remedy=remedy))


def _obstacle(member: Member, row: list[Port | None]) -> Finding | None:
    if member.busy:
        remedy = "Run again when it is idle, or set fabric_under_jobs: true, which slows the job and the test."
        return finding(UNTESTED, "warn", "not tested", found=f"It is busy: {member.busy}.", remedy=remedy)
    if any(port and port.pci_id == _EFA_WITHOUT_WRITE for port in row):
        return finding(UNTESTED, "warn", "not tested", found="Its EFA has no RDMA write.", remedy="Run all_reduce.yml.")
    if not member.survey["perftest"]:
        expected = member.settings["fabric_executable"]
        return finding("fabric.tool", "unknown", "perftest", expected, "not installed", "Run site.yml.", "site")
    if not member.address:
        return finding("fabric.address", "unknown", "address", "an IPv4 address", "none", "Set fabric_address.")
    return None


def _shortfall(
    member: Member, choice: rails.Choice, row: list[Port | None], columns: list[list[Port]]
) -> Iterator[Finding]:
    names, expected = member.settings["fabric_rails"], max(member.profile("rails") or len(columns), 1)
    if not names and not any(row):
        yield finding("fabric.ports", "fail", "rails", str(expected), "0", links.MISSING)
        return
    for rail in (rail for rail, port in enumerate(row) if port is None):
        slot = choice.slot(rail) if choice.row[rail : rail + 1] == [None] else None
        address = cabling.slot(columns[rail][0])[0] if columns[rail] else None
        if slot and slot.card:
            address = address or slot.card.address
        place = [f"at {address}" if address and not names else "", links.whereabouts(slot) if slot else ""]
        subject = " ".join(filter(None, (f"rail {rail}", *place)))
        is_guess = slot is not None and not slot.is_certain and not address
        wanted = names[rail] if names else "a compute port"
        item = finding("fabric.ports", "warn" if is_guess else "fail", subject, wanted, "no such port", links.MISSING)
        yield measured(item, {}, [address] if address else [])
    if not names and len(row) < expected:
        yield finding("fabric.ports", "fail", "rails", str(expected), str(len(list(filter(None, row)))), links.MISSING)


def _unusual_name(rail: int, port: Port, column: list[Port]) -> Iterator[Finding]:
    usual, count = Counter(peer.device for peer in column).most_common(1)[0]
    if port.device != usual:
        expected = f"{usual}, as on {count} other {'node' if count == 1 else 'nodes'}"
        remedy = "One list of names cannot serve every node: set NCCL_IB_HCA to auto in nccl_settings."
        yield finding("fabric.names", "warn", f"the name of rail {rail}", expected, port.device, remedy)
