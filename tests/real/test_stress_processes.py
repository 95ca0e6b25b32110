"""gpu_stress's real processes, on the lab's libcuda: what stops them, and which result a later call gets."""

import os
import signal
import time
from pathlib import Path

import pytest

from ansible_collections.gpufleet.cluster.plugins.module_utils._core.errors import GpufleetError
from ansible_collections.gpufleet.cluster.plugins.module_utils._cuda import driver, library
from ansible_collections.gpufleet.cluster.plugins.module_utils._probes import system
from ansible_collections.gpufleet.cluster.plugins.module_utils._stress import model, store, supervisor
from ansible_collections.gpufleet.cluster.plugins.module_utils._stress.model import ERRORS, PRODUCTS, RUN, THERMAL
from ansible_collections.gpufleet.cluster.plugins.module_utils._watch import stillness
from tests.unit.stress.simulated import H100, libraries, node, until

__all__ = ["libraries", "node"]

SHORT = {"parts": ["bf16"]}
LONG = {**SHORT, "duration": 300}


def under_load(node, **options):
    assert node.call(state="started", **{**LONG, **options}) == []
    until(node.is_loaded)


def stops(node):
    return [gpu["stopped"] for gpu in node.result["gpus"]]


@pytest.mark.parametrize(
    ("reading", "limit_c"),
    [
        ({"temperature_c": 88, "temperature_margin_c": -1}, None),
        ({"memory_temperature_c": 95, "memory_temperature_max_operating_c": 95}, None),
        ({"clock_event_reasons": ["hw_slowdown", "hw_thermal_slowdown"]}, None),
        ({"temperature_c": 71}, 70),
    ],
)
def test_a_gpu_at_its_limit_is_stopped_and_the_others_go_on(node, reading, limit_c):
    node.reads(1, under_load=True, **reading)
    found = node.call(parts=["bf16", "peer_copies"], duration=2, max_temperature_c=limit_c)
    assert found == [(RUN, "unknown", [1]), (THERMAL, "fail", [1])]
    assert [bool(gpu["figures"]) for gpu in node.result["gpus"]] == [True, False, True]
    assert len(node.result["pairs"]) == 2


def test_a_gpu_that_is_hot_or_unreadable_to_begin_with_gets_no_load(node):
    node.reads(0, temperature_c=90, temperature_margin_c=-3)
    node.reads(1, temperature_c=None)
    node.call(**SHORT)
    assert stops(node) == ["thermal", "untested", None]
    assert [node.is_loaded(index) for index in range(3)] == [False, False, True]


def test_the_load_ends_when_the_temperature_can_no_longer_be_read(node):
    node.has("healthy")
    node.reads(0, under_load=True, temperature_c=None)
    assert node.call(**LONG) == [(RUN, "unknown", [0])]
    assert stops(node) == ["temperature_unreadable"]


def test_the_load_ends_when_nvidia_smi_hangs(node, monkeypatch):
    monkeypatch.setattr(supervisor, "_BLIND_S", 1)
    monkeypatch.setattr(supervisor.sampler, "TIMEOUT_S", 0)
    monkeypatch.setattr(supervisor.sampler, "query", lambda **_options: time.sleep(600))
    node.call(**LONG)
    assert stops(node) == ["temperature_unreadable"] * 3


def test_nvidia_smi_may_be_silent_while_cuda_starts(node, monkeypatch):
    devices = driver.devices

    def slow_start():
        node.reads(0, temperature_c=None)
        time.sleep(1.5)
        node.reads(0)
        time.sleep(0.5)
        return devices()

    node.has("healthy")
    monkeypatch.setattr(driver, "devices", slow_start)
    assert node.call(**SHORT) == []


def test_a_hung_gpu_fails_and_the_others_finish(node):
    node.has("healthy", "hang", "healthy")
    assert node.call(hang_timeout=3, **SHORT) == [(RUN, "fail", [1])]
    assert (stops(node), node.processes()) == ([None, "hung", None], [])
    assert "pass" not in {item["status"] for item in node.findings}


def test_a_worker_that_dies_and_a_gpu_that_cuda_refuses_fail(node):
    node.has("healthy", "unavailable")
    under_load(node)
    os.kill(int((node.folder / "load-0000:0D:00.0").read_text()), signal.SIGSEGV)
    assert node.call(**LONG) == [(RUN, "fail", [0]), (RUN, "fail", [1])]
    assert stops(node) == ["error", "error"]


def test_only_errors_that_the_run_adds_count(node):
    xid = "[{}.0] NVRM: Xid (PCI:0000:{}d:00): 13, Graphics Exception\n".format
    ecc = {**H100["ecc_errors_volatile"], "uncorrectable": 2}
    (node.folder / "dmesg").write_text(xid(5, 0))
    node.has(*["healthy"] * 4)
    node.reads(0, ecc_errors_volatile=ecc)
    node.reads(2, under_load=True, ecc_errors_volatile=ecc)
    node.reads(3, under_load=True, pcie_replay_count=H100["pcie_replay_count"] + 4)
    under_load(node, duration=2)
    (node.folder / "dmesg").write_text(xid(5, 0) + xid(9, 1))
    assert node.call(duration=2, **SHORT) == [(ERRORS, "fail", [1]), (ERRORS, "fail", [2]), (ERRORS, "warn", [3])]
    added = [(gpu["errors"]["xids"], gpu["errors"]["ecc_uncorrectable"]) for gpu in node.result["gpus"]]
    assert added == [([], 0), ([13], 0), ([], 2), ([], 0)]


def test_an_old_gpu_runs_the_precisions_that_it_has_and_copies_through_the_host(node):
    node.has("healthy", "healthy", capability=75, links=0)
    assert node.call(parts=[*model.PRECISIONS, "peer_copies"]) == []
    assert set(node.result["gpus"][0]["figures"]) == {"fp32_tflops", "fp16_tflops"}
    assert [pair["is_direct"] for pair in node.result["pairs"]] == [False, False]
    assert node.call(parts=["fp8"]) == [(RUN, "unknown", [])]


def test_without_cublas_the_rest_runs_and_nothing_passes(node, monkeypatch):
    monkeypatch.setattr(library, "find", lambda *_names: None)
    assert node.call(parts=["bf16", "host_copies"], library_folder=None) == [(RUN, "unknown", [])]
    assert node.result["gpus"][0]["figures"]["host_to_device_gbytes_per_s"] == 50


def test_a_long_test_goes_in_cycles(node, monkeypatch):
    monkeypatch.setattr(supervisor, "_CYCLE_S", 1)
    node.has("healthy")
    assert node.call(parts=["fp16", "bf16"], duration=3) == []
    parts = [sample["part"] for sample in node.result["gpus"][0]["series"]]
    assert "fp16" in parts[parts.index("bf16") :]


def test_killing_the_main_process_ends_the_load_and_keeps_what_was_found(node):
    node.has("healthy", "glitches")
    under_load(node)
    until(lambda: any(item["check"] == PRODUCTS for item in store.load_outcome()["findings"]))
    assert stillness.is_paused() and len(node.processes()) == 4
    os.kill(store.load().pid, signal.SIGKILL)
    until(lambda: not node.processes(), 5)
    assert not stillness.is_paused()
    assert node.call(**LONG) == [(RUN, "unknown", []), (PRODUCTS, "fail", [1])]
    assert node.result["state"] == "interrupted"


def test_a_supervisor_that_is_stuck_ends_by_itself(node, monkeypatch):
    monkeypatch.setattr(supervisor, "_STUCK_S", 2)
    monkeypatch.setattr(supervisor.Supervisor, "_read_sensors", lambda _self: node.is_loaded() and time.sleep(600))
    assert node.call(**LONG) == [(RUN, "unknown", [])]
    until(lambda: not node.processes(), 5)


def test_another_run_starts_afresh_after_an_interruption_and_is_told_of_it(node):
    under_load(node)
    os.kill(store.load().pid, signal.SIGKILL)
    until(lambda: not node.processes())
    assert node.call("b", **SHORT) == [(RUN, "warn", [])]
    assert (node.result["state"], node.result["is_resumed"]) == ("finished", False)
    assert node.call("b", **SHORT) == []


def test_stopping_leaves_nothing_and_tells_the_run_that_waits(node):
    under_load(node)
    assert node.call("b", state="stopped") == []
    assert (node.result["state"], node.processes()) == ("cancelled", [])
    assert node.call(**LONG) == [(RUN, "unknown", [])]
    assert node.call(state="stopped") == [] and node.result["state"] == "absent"


def test_only_the_switch_of_a_run_that_has_the_test_stops_it(node):
    under_load(node)
    node.call("b", state="started", **SHORT)
    assert node.result["state"] == "skipped"
    Path(store.SWITCHES, "b" * 32).write_text("\n")
    node.call(wait=1, **LONG)
    assert node.result["state"] == "running" and node.result["progress"]
    node.call("c", state="started", **LONG)
    Path(store.SWITCHES, "c" * 32).write_text("\n")
    until(lambda: not node.processes(), 10)
    assert node.call("d", **SHORT) == []


@pytest.mark.parametrize(
    ("change", "is_reused"),
    [
        (lambda _patch, _node: None, True),
        (lambda _patch, node: node.call(**SHORT), False),
        (lambda patch, _node: patch.setattr(system, "boot_id", lambda: "another"), False),
        (lambda patch, _node: patch.setattr(store, "loaded_driver", lambda: "595.1"), False),
        (lambda _patch, _node: store.save_outcome({**store.load_outcome(), "ended_s": time.time() - 601}), False),
        (lambda _patch, node: node.call(state="started", seed=2, **SHORT) or node.call(state="stopped"), False),
    ],
    ids=["waiting", "collected", "rebooted", "driver", "old", "replaced"],
)
def test_a_result_that_waits_is_given_to_the_next_run_only_while_it_is_fresh(node, monkeypatch, change, is_reused):
    node.has("healthy")
    node.call(state="started", **SHORT)
    pid = store.load().pid
    until(lambda: not store.is_running())
    change(monkeypatch, node)
    assert node.call("b", **SHORT) == []
    assert (node.result["is_resumed"], store.load().pid == pid) == (is_reused, is_reused)


def test_a_record_of_a_newer_release_is_refused(node, state_directory):
    state_directory.mkdir()
    (state_directory / "stress.json").write_text('{"format": 2}')
    with pytest.raises(GpufleetError, match="format 2"):
        node.call()
