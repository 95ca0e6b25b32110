"""The least that a healthy GPU should reach. An acceptance test warns below it, and only where a node has no peers.

- Dense bf16 and memory: NVIDIA's peaks, as compute/accelerator/README.md of stas00/ml-engineering lists them.
- Host copies and NVLink: the floors of Azure/azurehpc-health-checks, for nvbandwidth on A100 and H100 machines.
"""

from __future__ import annotations

#: Our own margins. Under sustained load, an H200 has reached 70% of its peak in bf16 and 88% of that of its memory.
_SHARE_OF_PEAK_TFLOPS, _SHARE_OF_PEAK_MEMORY = 0.55, 0.7
#: A healthy H200 in a virtual machine has copied at 80% of the floor. A PCIe link at half its rate gives under 60%.
_SHARE_OF_HOST_FLOOR = 0.7


def _of_peaks(bf16_tflops: float, memory_gbytes_per_s: float) -> dict[str, float]:
    return {
        "bf16_tflops": _SHARE_OF_PEAK_TFLOPS * bf16_tflops,
        "memory_gbytes_per_s": _SHARE_OF_PEAK_MEMORY * memory_gbytes_per_s,
    }


def _copies(host: float, nvlink: float) -> dict[str, float]:
    host *= _SHARE_OF_HOST_FLOOR
    return {"host_to_device_gbytes_per_s": host, "device_to_host_gbytes_per_s": host, "nvlink_gbytes_per_s": nvlink}


#: By the PCI ids of the profiles in machines.py.
LEAST = {
    "10de:20b0": _of_peaks(312, 1600) | _copies(21, 235),
    "10de:20b2": _of_peaks(312, 2000) | _copies(21, 235),
    "10de:2330": _of_peaks(989, 3350) | _copies(48, 335),
    "10de:2335": _of_peaks(989, 4800) | _copies(48, 335),
    "10de:2901": _of_peaks(2250, 8000),
}
