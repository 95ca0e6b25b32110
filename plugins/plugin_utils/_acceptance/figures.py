"""The figures that an acceptance test compares, and which GPUs are alike for each."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ...module_utils._core.findings import Finding, is_bad
from ...module_utils._stress.model import PRECISIONS, GpuResult, PairResult

COMPUTE, MEMORY = "acceptance.compute", "acceptance.memory"
HOST_COPY, GPU_COPY = "acceptance.host_copy", "acceptance.gpu_copy"
NVLINK, PCIE = "nvlink_gbytes_per_s", "pcie_peer_gbytes_per_s"

#: How far healthy GPUs lie to either side of their median.
_CHIP_SPREAD = 0.04
#: Memory on the far socket may cost a third. A link of half the width, or a generation slower, costs half.
_PCIE_SPREAD = 0.25


class Figure(NamedTuple):
    title: str
    unit: str
    check: str
    spread: float


FIGURES = {
    **{f"{name}_tflops": Figure(f"{name} products", "TFLOP/s", COMPUTE, _CHIP_SPREAD) for name in PRECISIONS[::-1]},
    "memory_gbytes_per_s": Figure("memory bandwidth", "GB/s", MEMORY, _CHIP_SPREAD),
    "host_to_device_gbytes_per_s": Figure("copies from the host", "GB/s", HOST_COPY, _PCIE_SPREAD),
    "device_to_host_gbytes_per_s": Figure("copies to the host", "GB/s", HOST_COPY, _PCIE_SPREAD),
    NVLINK: Figure("copies over NVLink", "GB/s", GPU_COPY, _CHIP_SPREAD),
    PCIE: Figure("copies between GPUs over PCIe", "GB/s", GPU_COPY, _PCIE_SPREAD),
}


class Group(NamedTuple):
    """Readings compare where all three are equal. Where only the conditions differ, they compare as a warning."""

    figure: str
    model: str
    conditions: str


class Reading(NamedTuple):
    group: Group
    #: The PCI address of the GPU, or those of a copy's source and target.
    slots: tuple[str, ...]
    #: The UUIDs, which follow a GPU into another slot or node.
    device: str
    value: float


@dataclass(frozen=True)
class Test:
    """What gpu_stress has returned for one node."""

    gpus: Sequence[GpuResult] = ()
    pairs: Sequence[PairResult] = ()
    findings: Sequence[Finding] = ()

    @classmethod
    def of(cls, outcome: Mapping[str, Any]) -> Test:
        return cls(*(outcome.get(name) or () for name in ("gpus", "pairs", "findings")))

    def sound_gpus(self) -> list[GpuResult]:
        """A GPU that has overheated or computed wrong has its finding already, and is no measure for others."""
        blamed = {device for item in self.findings if is_bad(item) for device in item.get("devices", ())}
        return [gpu for gpu in self.gpus if not gpu["stopped"] and gpu["pci_address"] not in blamed]


@dataclass(frozen=True)
class Node:
    host: str
    level: str
    duration_s: int
    first: Test
    retest: Test = field(default_factory=Test)
    machine: str | None = None
    #: vendor:device, by PCI address.
    pci_ids: Mapping[str, str] = field(default_factory=dict)


def readings(node: Node, test: Test) -> Iterator[Reading]:
    gpus = {gpu["pci_address"]: gpu for gpu in test.sound_gpus()}
    for slot, gpu in gpus.items():
        for name, value in gpu["figures"].items():
            yield Reading(_group(name, gpu, node), (slot,), gpu["uuid"], value)
    for pair in test.pairs:
        if (source := gpus.get(pair["source"])) and (target := gpus.get(pair["target"])):
            slots, device = (pair["source"], pair["target"]), f"{source['uuid']} {target['uuid']}"
            yield Reading(_pair_group(pair, source, target, node), slots, device, pair["gbytes_per_s"])


def _group(name: str, gpu: GpuResult, node: Node) -> Group:
    """The driver is no part of it, so that a driver that makes GPUs slower is found."""
    if FIGURES[name].check == HOST_COPY:
        return Group(name, _in_machine(gpu["name"], node), "")
    conditions = [f"{gpu['power_limit_w']:g} W"] if gpu["power_limit_w"] else []
    if FIGURES[name].check == COMPUTE:
        conditions.append(f"cuBLAS {gpu['libraries'].get('cublas', 'of no known version')}")
    # A GPU that is still cold is faster, so a short test overstates the rate.
    return Group(name, f"{gpu['name']}, {node.duration_s} s of load", ", ".join(conditions))


def _pair_group(pair: PairResult, source: GpuResult, target: GpuResult, node: Node) -> Group:
    link, models = pair["link"] or "an unknown link", " and ".join(sorted({source["name"], target["name"]}))
    if link.startswith("NV"):
        # A pair that has NVLinks and cannot use them is compared with those that can.
        return Group(NVLINK, f"{models}, {link}", "")
    return Group(PCIE, f"{_in_machine(models, node)}, {link}", "direct" if pair["is_direct"] else "through the host")


def _in_machine(model: str, node: Node) -> str:
    return f"{model} in {node.machine}" if node.machine else model


def shown(value: float) -> str:
    return f"{value:,.0f}" if value >= 1000 else f"{value:.1f}"
