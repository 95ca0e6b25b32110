import math
import random
import struct
from fractions import Fraction
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.gpufleet.cluster.plugins.module_utils._cuda import driver, library
from ansible_collections.gpufleet.cluster.plugins.module_utils._probes import kernel_log, link_errors, pci
from ansible_collections.gpufleet.cluster.plugins.module_utils._stress import (
    counters,
    memory,
    model,
    precisions,
    supervisor,
    telemetry,
    verdicts,
)
from ansible_collections.gpufleet.cluster.plugins.module_utils._stress.ledger import Account, Ledger
from ansible_collections.gpufleet.cluster.plugins.module_utils._stress.report import Hardware, Report
from tests.unit.stress.simulated import brief, gpu

GIB = 2**30
CLEAN = kernel_log.Log("dmesg")


def account(index, checksum="a", multiprocessors=132):
    made = Account(gpu(index), Hardware(["bf16"], multiprocessors, "13.1.0"))
    made.enter("bf16", Report(checksum=checksum, products=9, is_last=True))
    return made


def raised(accounts, before=None, after=None, log=CLEAN):
    added = counters.Added(counters.Reading(before or {}, CLEAN), counters.Reading(after or {}, log))
    return brief(verdicts.verify(Ledger(accounts, "580.95.05", 1), added))


@pytest.mark.parametrize(("checksums", "blamed"), [("aaa", None), ("aba", [1]), ("ab", []), ("aabb", []), ("abc", [])])
def test_a_gpu_is_blamed_for_its_checksum_only_by_a_majority(checksums, blamed):
    expected = [] if blamed is None else [(model.AGREEMENT, "fail", blamed)]
    assert raised([account(*item) for item in enumerate(checksums)]) == expected


def test_gpus_with_other_multiprocessors_need_not_agree():
    assert raised([account(0), account(1), account(2, "b", multiprocessors=114)]) == []


def test_a_first_product_that_changes_between_cycles_is_wrong():
    drifting = account(1)
    drifting.enter("bf16", Report(checksum="b"))
    assert raised([account(0), drifting]) == [(model.PRODUCTS, "fail", [1])]


@pytest.mark.parametrize(
    ("reason", "status"), [("sw_power_cap", None), ("sw_thermal_slowdown", "warn"), ("hw_power_brake_slowdown", "fail")]
)
def test_a_slowdown_that_is_over_by_the_end_still_counts(reason, status):
    slowed = account(0)
    for time_s, reasons in enumerate(([], [reason], [])):
        slowed.history.add(gpu(0, clock_event_reasons=reasons), time_s, "bf16")
    assert raised([slowed]) == ([(model.THERMAL, status, [0])] if status else [])


@pytest.mark.parametrize(
    ("after", "status"),
    [({"nvlink_errors": 5}, None), ({"nvlink_errors": 6}, "fail"), ({"nvlink_errors": 1}, "fail"), ({}, "unknown")],
    ids=["same", "more", "reset", "gone"],
)
def test_a_counter_passes_only_if_it_is_read_and_unchanged(after, status):
    expected = [(model.ERRORS, status, [0])] if status else []
    assert raised([account(0)], {"GPU-0": {"nvlink_errors": 5}}, {"GPU-0": after}) == expected


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("NVRM: Xid (PCI:0000:0d:00): 45, pid=7, Ch 00000008", []),
        ("NVRM: Xid (PCI:0000:0d:00): 63, Row Remapper", [("warn", [0])]),
        ("NVRM: Xid (PCI:0000:0d:00): 79, GPU has fallen off the bus.", [("fail", [0])]),
        ("NVRM: Xid (PCI:0000:9d:00): 79, GPU has fallen off the bus.", []),
        ("nvidia-nvswitch0: SXid (PCI:0000:07:00.0): 20034, Fatal, Link 3 LTSSM Fault Up", [("fail", [])]),
        (None, [("unknown", [])]),
    ],
)
def test_new_lines_of_the_kernels_log(line, expected):
    log = kernel_log.Log("dmesg", kernel_log.parse(line)) if line else kernel_log.Log(None, problem="it is empty")
    assert raised([account(0)], log=log) == [(model.ERRORS, *item) for item in expected]


def test_nvlink_counters_of_both_generations_without_traffic_and_routine_corrections():
    output = (
        "GPU 0: NVIDIA H100 (UUID: GPU-a)\n\t Link 0: Replay Errors: 1\n\t Link 0: Recovery Errors: 2\n\n"
        "\t Link 1: CRC Errors: 4\nGPU 1: NVIDIA B200 (UUID: GPU-b)\n\t Link 0: Tx packets: 99\n"
        "\t Link 0: FEC Errors - 0: 99\n\t Link 0: Effective BER: 15e-255\n\t Link 0: Rx Errors: 8\n"
        "GPU 2: NVIDIA T4 (UUID: GPU-c)\nGPU 3: cut\n\t Link 0: CRC Errors: 16\n"
    )
    assert link_errors.parse_nvlink_errors(output) == {"GPU-a": (5, 2), "GPU-b": (0, 8)}


@given(st.lists(st.sampled_from(["GPU 0: x (UUID: u)\n", "Link 1: CRC Errors: ", "7", "\n"]) | st.text(max_size=5)))
def test_any_output_gives_counts_or_none(pieces):
    assert all(min(counts) >= 0 for counts in link_errors.parse_nvlink_errors("".join(pieces)).values())


def test_pcie_errors_are_the_kernels_totals(tmp_path, monkeypatch):
    monkeypatch.setattr(pci, "DEVICES", str(tmp_path))
    (tmp_path / "gpu").mkdir()
    for name, total in (("correctable", "COR 3"), ("nonfatal", "NONFATAL 1"), ("fatal", "FATAL 1")):
        (tmp_path / f"gpu/aer_dev_{name}").write_text(f"RxErr 9\nTOTAL_ERR_{total}\n")
    assert (link_errors.of_pcie("gpu"), link_errors.of_pcie("other")) == ((3, 2), None)


def test_the_series_stays_short_and_keeps_the_hottest_reading():
    history = telemetry.History()
    for time_s in range(1000):
        history.add(gpu(0, temperature_c=80 if time_s == 777 else 60), time_s, "bf16")
    assert telemetry.MOST_SAMPLES / 2 <= len(history.series) <= telemetry.MOST_SAMPLES
    assert [sample["time_s"] for sample in history.series if sample["temperature_c"] == 80] == [777]
    assert history.series[-1]["time_s"] > 980
    assert (history.summary()["samples"], history.summary()["max_temperature_c"]) == (1000, 80)


@pytest.mark.parametrize(
    ("form", "data", "values"),
    [
        (precisions.FP32, struct.pack("<2f", 1.5, -2), [1.5, -2]),
        (precisions.FP16, bytes.fromhex("003cff7b"), [1, 65504]),
        (precisions.BF16, bytes.fromhex("803f49c0"), [1, -3.140625]),
        (precisions.FP8, bytes.fromhex("387e01b9"), [1, 448, 2**-9, -1.125]),
    ],
)
def test_numbers_are_decoded(form, data, values):
    assert list(precisions.decode(data, form)) == values


def test_the_reference_is_exact_and_never_passes_zeros_or_nan():
    chance = random.Random(1)
    left, right = (
        precisions.decode(struct.pack("<99f", *(chance.gauss() for _number in range(99))), precisions.FP32)
        for _row in range(2)
    )
    exact = float(sum(Fraction(one) * Fraction(other) for one, other in zip(left, right, strict=True)))
    assert precisions.error(exact, left, right) == 0
    assert precisions.error(math.nan, left, right) == precisions.error(0, [0] * 99, right) == math.inf
    assert precisions.error(0, [math.inf, -math.inf], [1, 1]) == math.inf


@pytest.mark.parametrize(
    ("attributes", "available_gib", "expected_gib"),
    [
        ([], 1, (100, 99.5)),
        ([driver.CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES], 1, (100, 92)),
        ([driver.CU_DEVICE_ATTRIBUTE_INTEGRATED], 58, (50, 46)),
        ([driver.CU_DEVICE_ATTRIBUTE_INTEGRATED], 4, (0, 0)),
    ],
    ids=["own", "gh200", "spark", "full spark"],
)
def test_the_host_keeps_room_where_it_shares_the_memory(monkeypatch, attributes, available_gib, expected_gib):
    monkeypatch.setattr(memory, "peek", lambda _path: f"MemFree: 5 kB\nMemAvailable:   {available_gib * 2**20} kB")
    device = SimpleNamespace(free_bytes=lambda: 100 * GIB, attribute=attributes.__contains__)
    assert [size / GIB for size in memory.budget(device)] == pytest.approx(expected_gib)


@pytest.mark.parametrize("duration_s", [60, 1800, 14400])
def test_the_steps_fill_the_duration_with_the_parts_that_the_gpus_have(duration_s):
    request = model.Request(duration_s, list(model.PARTS), 1, None, None, [], 120)
    steps = supervisor.plan(request, {"memory", "fp32", "fp16"})
    assert sum(step.seconds for step in steps) == pytest.approx(duration_s)
    assert [step.part for step in steps] == ["memory", "fp32", "fp16"] * math.ceil(duration_s / 600)


def test_the_default_toolkits_library_comes_before_the_linkers(tmp_path, monkeypatch):
    for name in ("cuda/lib64/libx.so.12", "system/libx.so.9", "system/libx.so.13", "system/libxy.so.14"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    monkeypatch.setattr(library.libraries, "CUDA_LINK", str(tmp_path / "cuda"))
    monkeypatch.setattr(library.libraries, "linker_cache", lambda: list(map(str, tmp_path.glob("system/*"))))
    assert library.find("libx") == str(tmp_path / "cuda/lib64/libx.so.12")
    (tmp_path / "cuda/lib64/libx.so.12").unlink()
    assert library.find("libx") == str(tmp_path / "system/libx.so.13")
    assert library.find("libx", str(tmp_path)) is None
