"""Whether an RDMA port can carry traffic at all, and at the rate that it should."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..._core.findings import Finding, finding, measured
from ..._probes.rdma import ETHERNET, INFINIBAND, Port

# The controller takes only a remedy from this file, and would compile these at every start.
if TYPE_CHECKING:
    from ..._fabric.rail_places import Slot
    from ..._fabric.rails import Choice

CABLE = "Reseat or replace its cable, and look at the port of the switch."
NO_MANAGER = "the link is up, but no subnet manager has answered"
START_MANAGER = "Start a subnet manager: the switch's, or with site.yml the OpenSM of the hosts in subnet_managers."
MISSING = "Look for the adapter in `lspci` and `dmesg`, and at its link layer. If none belongs there, set fabric_rails."


def title(port: Port) -> str:
    return f"{port.name} ({port.pci_address})" if port.pci_address else port.name


def address(port: Port) -> str:
    """Unlike its name, this stays the same under another RDMA stack."""
    return f"{port.pci_address or port.device} port {port.port}"


def blaming(port: Port, item: Finding) -> Finding:
    return measured(item, {}, [address(port)])


def whereabouts(slot: Slot) -> str:
    """Where a card belongs. Empty if nothing on the node shows that."""
    gpus = "for GPU " + " or ".join(slot.gpus) if slot.gpus else ""
    return " ".join(filter(None, (gpus, slot.switch and f"behind PCIe port {slot.switch}")))


def doubt(check: str, choice: Choice) -> list[Finding]:
    if not choice.doubtful:
        return []
    taken = dict.fromkeys(port.card for port in choice.numbers)
    others = [card for card in choice.doubtful if card not in taken]
    why = f"it could as well be {', '.join(others)}" if others else "that is more than gpufleet_hardware states"
    found = f"took {', '.join(taken)}, but {why}"
    expected, remedy = "compute adapters that stand out from the others", "Name the compute ports in fabric_rails."
    return [measured(finding(check, "warn", "the choice of rails", expected, found, remedy), {}, choice.doubtful)]


def socket_shortfall(port: Port, choice: Choice) -> str:
    """The rate that its socket should have and has not, where devices share one, as the halves of a DGX Spark's do."""
    siblings = (other for other in choice.row if other and other.chip_guid == port.chip_guid)
    views = sum(other.socket == port.socket for other in siblings)
    gbps = choice.line_gbps.get(port, 0) * views
    is_short = port.chip_guid and views > 1 and (port.rate_gbps or gbps) < gbps
    return f"{gbps:g} Gb/s, for all devices on its socket" if is_short else ""


def verify(port: Port, line_gbps: float, floor_gbps: float) -> Finding:
    def verdict(expected: str, found: str, remedy: str) -> Finding:
        return blaming(port, finding("fabric.link", "fail", title(port), expected, found, remedy))

    if not port.has_link:
        return verdict("a link", f"no physical link ({port.physical_state})", CABLE)
    if port.state != "active":
        if port.link_layer != INFINIBAND:
            return verdict("an active port", f"it is {port.state}", f"Bring {port.netdev or 'its interface'} up.")
        return verdict("an active port", NO_MANAGER, START_MANAGER)
    if port.link_layer == ETHERNET and port.gid_index is None:
        return verdict("a RoCE GID", "none", f"Give {port.netdev or 'its interface'} an IP address.")
    rate = port.rate_gbps or line_gbps
    slow = verdict(f"a link at {line_gbps:g} Gb/s", f"it came up at {rate:g} Gb/s", CABLE)
    if rate < floor_gbps and rate < line_gbps:
        return slow
    return {**slow, "status": "warn"} if rate < line_gbps else finding("fabric.link", "pass", title(port))
