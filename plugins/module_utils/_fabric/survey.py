"""What a node has for RDMA, as `rdma_info` returns it."""

from __future__ import annotations

import ipaddress
from dataclasses import asdict
from typing import Any, Sequence

from .._core import isolated
from .._probes import driver, network, pci, pci_tree, rdma
from . import rails


def take(named: Sequence[str], rail_count: int | None, timeout_s: float) -> dict[str, Any]:
    bus, addresses = pci.probe(), network.addresses()
    try:
        node = isolated.call(rdma.inventory, timeout_s)
        status = "ok" if node.ports else "driver_not_loaded" if bus.rdma_adapters else "no_adapters"
    except TimeoutError:
        node, status = rdma.Inventory([]), "timeout"
    choice = rails.choose(node, rail_count, names=named)
    numbers = choice.numbers
    # A machine with a fixed number of rails keeps them all, so that a loose cable is a fault and not a new setting.
    used = [port for port in numbers if port.has_link or (port in choice.needed and (named or rail_count))]
    # NCCL reaches EFA through a plugin, which has no use for the list.
    used = [port for port in used if not port.is_efa]
    return {
        "status": status,
        "ports": [
            {
                **asdict(port),
                "rail": numbers.get(port),
                "network": _network(port, addresses.get(port.netdev or "", [])),
                **_paths(port, _nearest_gpu(port, node.gpus, choice)),
            }
            for port in node.ports
        ],
        "gpus": list(map(asdict, node.gpus)),
        "dead_cards": list(map(asdict, node.dead_cards)),
        # Without the "=", NCCL takes mlx5_1 to mean mlx5_10 and mlx5_11 too.
        "nccl_ib_hca": "=" + ",".join(f"{port.device}:{port.port}" for port in used) if used else None,
        "has_rails": bool(used) or any(port.is_efa for port in numbers),
        "address": next((found[0].partition("/")[0] for found in addresses.values()), None),
        "listening_ports": sorted(network.listening_ports()),
        "peermem_loaded": "nvidia_peermem" in driver.loaded_modules(),
    }


def _network(port: rdma.Port, addresses: list[str]) -> str | None:
    own = [ipaddress.ip_interface(item) for item in addresses if item.partition("/")[0] == port.address]
    return str(own[0].network) if own else port.subnet_prefix


def _paths(port: rdma.Port, gpu: pci_tree.Place | None) -> dict[str, Any]:
    to_memory = pci_tree.links_to_memory(port.place) if port.pci_address else []
    to_gpu = pci_tree.links_to_gpu(port.place, gpu) if gpu else to_memory
    return {
        "nearest_gpu": gpu.address if gpu else None,
        "links_to_memory": list(map(asdict, to_memory)),
        "links_to_gpu": list(map(asdict, to_gpu)),
    }


def _nearest_gpu(port: rdma.Port, gpus: list[pci_tree.Place], choice: rails.Choice) -> pci_tree.Place | None:
    """The one behind the same bridges. Of several, the one that its rail serves, and then the closest on the bus."""
    own = port.pci_address
    if not own:
        return None
    slot = choice.slot(choice.row.index(port)) if port in choice.row else None

    def distance(gpu: pci_tree.Place) -> tuple[int, bool, int]:
        is_served = slot is not None and gpu.address in slot.gpus
        apart = abs(pci_tree.position(own) - pci_tree.position(gpu.address))
        return -pci_tree.shared_bridges(port.place, gpu), not is_served, apart

    return min(gpus, key=distance, default=None)
