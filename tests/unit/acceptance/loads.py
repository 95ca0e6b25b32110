"""Seeded results of gpu_stress for DGX H100 nodes, and what may be wrong with one."""

import copy
import itertools
import random

from ansible_collections.gpufleet.cluster.plugins.module_utils._core.findings import finding, is_bad
from ansible_collections.gpufleet.cluster.plugins.module_utils._stress.model import PRECISIONS, RUN
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._acceptance import comparison, figures
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._acceptance.model import no_baselines
from tests.unit.report.generated import SLOTS

USUAL = {
    "bf16_tflops": 660,
    "fp8_tflops": 1280,
    "fp16_tflops": 640,
    "tf32_tflops": 330,
    "fp32_tflops": 50,
    "memory_gbytes_per_s": 2950,
    "host_to_device_gbytes_per_s": 55,
    "device_to_host_gbytes_per_s": 54,
}
NVLINK = 390
PRODUCTS = [f"{name}_tflops" for name in PRECISIONS]


def gpu(host, index, factor):
    return {
        "index": index,
        "uuid": f"GPU-{random.Random(f'{host} {index}').randbytes(4).hex()}-5d1c-4a0e-9c55-0e2b7a41c9d{index}",
        "serial": f"165{index}{host[-4:]:0>9}",
        "pci_address": SLOTS[index],
        "name": "NVIDIA H100 80GB HBM3",
        "vbios_version": "96.00.99.00.01",
        "power_limit_w": 700.0,
        "libraries": {"driver": "580.178.04", "cublas": "13.1.0"},
        "figures": {name: round(value * factor(), 2) for name, value in USUAL.items()},
        "checksums": dict.fromkeys(PRECISIONS, "5eed"),
        "checksum_group": "H100",
        "products": dict.fromkeys(PRECISIONS, 4000),
        "wrong": {},
        "memory_tested_mib": 78000,
        "telemetry": {"max_temperature_c": 71, "max_power_w": 698.2, "min_sm_clock_mhz": 1410},
        "stopped": None,
        "stopped_because": None,
    }


def result(host, factor=lambda: 1, gpus=8, has_pairs=True):
    pairs = [
        {"source": one, "target": other, "link": "NV18", "is_direct": True, "gbytes_per_s": round(NVLINK * factor(), 2)}
        for one, other in itertools.permutations(SLOTS[:gpus] if has_pairs else (), 2)
    ]
    own = [gpu(host, index, factor) for index in range(gpus)]
    return {"state": "finished", "gpus": own, "pairs": pairs, "findings": [finding(RUN, "pass", "GPUs")]}


def fleet(count, seed=0, spread=0.04, **options):
    rng = random.Random(seed)
    names = [f"dgx{number:0{max(2, len(str(count)))}}" for number in range(1, count + 1)]
    return {host: result(host, lambda: 1 + rng.uniform(-spread, spread), **options) for host in names}


def slow_down(own, index, factor=0.9, names=PRODUCTS):
    for name in names:
        own["gpus"][index]["figures"][name] *= factor


def slow_pair(own, one, other, factor=0.5):
    for pair in own["pairs"]:
        if {pair["source"], pair["target"]} == {SLOTS[one], SLOTS[other]}:
            pair["gbytes_per_s"] *= factor


def compared(results, retests=None, baselines=None, duration_s=60):
    """As a run does it. A node's retest gives the same figures again, unless `retests` has others."""
    baselines = no_baselines() if baselines is None else baselines

    def compare(again):
        nodes = [
            figures.Node(
                host,
                "quick",
                duration_s,
                figures.Test.of(own),
                figures.Test.of(again.get(host, {})),
                "NVIDIA DGXH100",
                dict.fromkeys(SLOTS, "10de:2330"),
            )
            for host, own in results.items()
        ]
        return comparison.compare(nodes, baselines)

    found = compare({})
    if suspects := [host for host, own in found.items() if own.needs_retest]:
        found = compare({host: (retests or {}).get(host, copy.deepcopy(results[host])) for host in suspects})
    comparison.remember(found, baselines)
    return found


def raised(found, *statuses):
    """The host, the check and the GPUs' indices of each finding with one of the statuses, or of each bad one."""
    return {
        (host, item["check"], *map(SLOTS.index, item.get("devices", ())))
        for host, own in found.items()
        for item in own.findings
        if (item["status"] in statuses if statuses else is_bad(item))
    }
