import time
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.gpufleet.cluster.plugins.module_utils._core.runner import Result
from ansible_collections.gpufleet.cluster.plugins.module_utils._probes.nvidia_smi.failures import diagnose, exited
from ansible_collections.gpufleet.cluster.plugins.module_utils._probes.nvidia_smi.query import EVERYTHING, query
from tests.unit.nvidia_smi.samples import H100, document, edited, listing, matrix, uuid

LINKS = ["26.562 GB/s"] * 18
PAIR = {"query": document({}, {}), "topology": matrix(2, 1), "nvlink": listing(LINKS, LINKS)}
NO_HANDLE = "Unable to determine the device handle for GPU"
each_call = pytest.mark.parametrize("call", list(PAIR))


def test_the_three_answers_are_joined(smi):
    tool = smi(**PAIR)
    info = query(tool, 20)
    assert Path(f"{tool}.calls").read_text() == "-q -x\ntopo -m\nnvlink -s\n"
    assert (info["status"], info["message"], info["errors"]) == ("ok", None, {})
    assert (info["topology"]["GPU0"]["GPU1"], info["nic_names"]) == ("NV18", {"NIC0": "mlx5_10"})
    gpu = info["gpus"][1]
    assert (gpu["cpu_affinity"], gpu["nvlink_state"], len(gpu["nvlinks"])) == ("0-55,112-167", "active", 18)


@pytest.mark.parametrize(
    ("said", "rc", "status"),
    [
        ("NVIDIA-SMI has failed because it couldn't communicate with the NVIDIA driver.", 1, "driver_not_loaded"),
        (
            "Failed to initialize NVML: Driver/library version mismatch\nNVML library version: 580.1",
            255,
            "version_mismatch",
        ),
        ("NVIDIA-SMI couldn't find libnvidia-ml.so library in your system.", 1, "not_installed"),
        (f"{NO_HANDLE} 0000:1A:00.0: GPU is lost.", 255, "gpu_lost"),
        (f"{NO_HANDLE}0: 0000:1A:00.0: Unknown Error\nNo devices were found", 6, "gpu_lost"),
        ("No devices were found", 6, "no_devices"),
        ("Failed to initialize NVML: Unknown Error", 255, "error"),
        ("words not seen before", 9, "driver_not_loaded"),
        ("words not seen before", 0, "error"),
    ],
)
def test_a_failure_is_named_and_quoted_and_ends_the_calls(smi, said, rc, status):
    tool = smi(query=said + "\n", query_then=f"exit {rc}")
    info = query(tool, 20)
    assert (info["status"], info["gpus"], info["topology"]) == (status, [], None)
    assert said.replace("\n", " ") in info["message"]
    assert Path(f"{tool}.calls").read_text() == "-q -x\n"


@given(st.text(), st.text(), st.integers(-64, 255))
def test_a_reason_is_one_short_line(stdout, stderr, rc):
    result = Result(("nvidia-smi",), rc, stdout * 50, stderr)
    reason = (diagnose(result) or exited(result, "error")).reason
    assert reason.isprintable()
    assert len(reason) < 400


def test_a_missing_tool_is_not_installed_and_one_that_cannot_run_is_an_error(tmp_path):
    tool = tmp_path / "nvidia-smi"
    assert query(str(tool), 20)["status"] == "not_installed"
    tool.touch()
    assert query(str(tool), 20)["status"] == "error"


def test_a_relative_path_with_shell_characters_is_only_a_path(smi, tmp_path, monkeypatch):
    Path(smi()).rename(tmp_path / "a b; $(c)")
    monkeypatch.chdir(tmp_path)
    assert query("./a b; $(c)", 20)["status"] == "ok"


def test_a_document_without_gpus_means_no_devices(smi):
    assert query(smi(document()), 20)["status"] == "no_devices"


def test_a_lost_gpu_leaves_the_others_readable(smi):
    info = query(smi(document({}, {"gpu_temp": "GPU is lost"})), 20)
    assert info["status"] == "gpu_lost"
    assert "GPU 1 (0000:1b:00.0)" in info["message"]
    assert [(gpu["lost"], gpu["temperature_c"]) for gpu in info["gpus"]] == [(False, 45), (True, None)]


def test_gpus_keep_their_numbers_when_a_lost_one_is_left_out(smi):
    xml = edited(document({}, {"pci_bus_id": "00000000:1C:00.0"}), attached_gpus="3")
    info = query(smi(f"{NO_HANDLE}1: 0000:1B:00.0: Unknown Error\n{xml}"), 20)
    assert (info["status"], [gpu["index"] for gpu in info["gpus"]]) == ("gpu_lost", [0, 2])


@pytest.mark.parametrize("call", ["topology", "nvlink"])
def test_a_gpu_that_is_lost_between_two_calls_is_named(smi, call):
    lost = f"{NO_HANDLE}0000:1B:00.0: GPU is lost.  Reboot the system to recover this GPU\n"
    info = query(smi(**{**PAIR, call: lost, f"{call}_then": "exit 15"}), 20)
    assert (info["status"], info["unreachable_gpus"]) == ("gpu_lost", ["0000:1b:00.0"])


def test_seven_of_eight_attached_gpus_is_said(smi):
    info = query(smi(edited(document(*[{}] * 7), attached_gpus="8")), 20)
    assert (info["attached_gpus"], len(info["gpus"])) == (8, 7)
    assert "7 of 8" in info["errors"]["query"]


def test_links_follow_the_uuid(smi):
    info = query(smi(document({"uuid": uuid(1)}, {"uuid": uuid(0)}), nvlink=listing(["<inactive>"] * 18, LINKS)), 20)
    assert [gpu["nvlink_state"] for gpu in info["gpus"]] == ["active", "inactive"]


@pytest.mark.parametrize("call", ["topology", "nvlink"])
def test_a_declined_call_is_noted_and_is_no_fault(smi, call):
    info = query(smi(**{**PAIR, call: "Not offered\n", f"{call}_then": "exit 255"}), 20)
    assert (info["status"], info["message"], list(info["errors"])) == ("ok", None, [call])
    assert info["errors"][call].endswith("exited with status 255: Not offered")


def test_silence_about_links_and_topology_is_null(smi):
    info = query(smi(H100), 20)
    assert (info["status"], info["topology"], info["gpus"][0]["nvlinks"]) == ("ok", None, None)


@each_call
def test_output_that_is_cut_off_is_an_error_and_none_of_it_is_returned(smi, call):
    info = query(smi(**{**PAIR, call: PAIR[call][: len(PAIR[call]) // 2]}), 20)
    assert (info["status"], list(info["errors"])) == ("error", [call])
    parts = {"query": info["gpus"], "topology": info["topology"], "nvlink": any(g["nvlinks"] for g in info["gpus"])}
    assert not parts[call]


def test_links_of_a_lone_gpu_are_dropped_when_the_tool_fails_midway(smi):
    info = query(smi(nvlink=listing(LINKS[:5]), nvlink_then="exit 255"), 20)
    assert (info["status"], info["gpus"][0]["nvlinks"]) == ("error", None)


@each_call
@pytest.mark.parametrize("crash", ["kill -SEGV $$", "exit 139"])
def test_a_crash_is_an_error(smi, call, crash):
    info = query(smi(**PAIR, **{f"{call}_then": crash}), 20)
    assert (info["status"], len(info["gpus"])) == ("error", 2)
    assert "signal 11" in info["errors"][call]


@each_call
def test_a_flood_is_stopped_long_before_the_deadline(smi, call):
    started = time.monotonic()
    info = query(smi(**PAIR, **{f"{call}_then": "exec yes"}), 6)
    assert time.monotonic() - started < 4
    assert info["status"] == "error"
    assert "more than 4 MiB" in info["errors"][call]


@each_call
def test_a_hang_is_a_timeout(smi, call):
    started = time.monotonic()
    info = query(smi(**PAIR, **{f"{call}_then": "trap '' TERM; sleep 20"}), 1)
    assert time.monotonic() - started < 2
    assert (info["status"], info["message"]) == ("timeout", info["errors"][call])


def test_the_calls_share_one_deadline(smi):
    info = query(smi(**PAIR, query_then="sleep 0.5", topology_then="sleep 1.6"), 2)
    assert (info["status"], info["topology"]) == ("timeout", None)


WARNING = "WARNING: infoROM is corrupted at gpu 0000:1B:00.0"


@pytest.mark.parametrize(
    ("table", "corrupt", "errors"),
    [
        ("echo '| 0 N/A 77 C GPU is lost |'", [False, False], []),
        (f"echo '{WARNING}'; exit 14", [False, True], []),
        (f"echo '{WARNING}' >&2", [False, True], []),
        ("exit 14", [None, None], ["inforom"]),
        ("exit 2", [None, None], []),
    ],
)
def test_the_plain_call_is_read_for_the_inforom_alone(smi, table, corrupt, errors):
    info = query(smi(**PAIR, table_then=table), 20, calls=EVERYTHING)
    assert (info["status"], list(info["errors"])) == ("ok", errors)
    assert [gpu["inforom_corrupt"] for gpu in info["gpus"]] == corrupt


@each_call
def test_the_inforoms_warning_costs_no_other_answer(smi, call):
    info = query(smi(**PAIR, **{f"{call}_then": f"echo '{WARNING}'; exit 14"}), 20)
    assert (info["status"], info["errors"], info["gpus"][1]["nvlink_state"]) == ("ok", {}, "active")
