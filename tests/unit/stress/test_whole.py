"""Two whole tests. tests/real/test_stress_processes.py has the rest, which take a few seconds each."""

import pytest

from ansible_collections.gpufleet.cluster.plugins.module_utils._stress import model
from tests.unit.stress.simulated import address


def test_a_healthy_node_passes_every_check_with_every_figure(node):
    node.has("healthy", "healthy")
    assert node.call() == []
    checks = (model.RUN, model.PRODUCTS, model.AGREEMENT, model.PATTERNS, model.COPIES, model.THERMAL, model.ERRORS)
    assert sorted((item["check"], item["status"]) for item in node.findings) == sorted(
        (name, "pass") for name in checks
    )
    first, second = node.result["gpus"]
    assert first.keys() == model.GpuResult.__annotations__.keys()
    assert first["errors"].keys() == model.Errors.__annotations__.keys()
    assert first["figures"].keys() == model.FIGURES.keys()
    # The stand-in's rates, less the time of the comparison.
    rates = {"fp32_tflops": 49.6, "tf32_tflops": 329, "fp16_tflops": 678, "fp8_tflops": 1357, "bf16_tflops": 678}
    rates |= {"memory_gbytes_per_s": 2000, "host_to_device_gbytes_per_s": 50, "device_to_host_gbytes_per_s": 50}
    assert first["figures"] == pytest.approx(rates, rel=0.005)
    assert first["checksums"] == second["checksums"] and len(set(first["checksums"].values())) == 5
    assert first["memory_tested_mib"] >= 0.95 * first["memory_free_mib"] > 14000
    assert first["libraries"] == {"driver": "580.95.05", "cublas": "13.1.0"}
    same = {"link": "NV18", "is_direct": True, "gbytes_per_s": 360, "wrong_words": 0}
    assert node.result["pairs"] == [{"source": address(a), "target": address(b), **same} for a, b in ((0, 1), (1, 0))]
    assert node.processes() == []


def test_each_wrong_gpu_is_named_by_its_own_check_and_no_other_gpu_is(node):
    node.has("healthy", "glitches", "bad-memory", "wrong", "miscomputes", "bad-link")
    assert node.call(parts=["memory", "bf16", "peer_copies"]) == [
        (model.PRODUCTS, "fail", [1]),
        (model.PRODUCTS, "fail", [4]),
        (model.AGREEMENT, "fail", [3]),
        (model.PATTERNS, "fail", [2]),
        (model.COPIES, "fail", [5]),
    ]
