"""Real processes on the lab's libnccl, meeting over loopback. Each stands for a node of two GPUs."""

import ctypes
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

from ansible_collections.gpufleet.cluster.plugins.module_utils._collectives import addends, detached, ranks
from ansible_collections.gpufleet.cluster.plugins.module_utils._collectives.figures import bus_gbytes_per_s
from ansible_collections.gpufleet.cluster.plugins.module_utils._collectives.share import Share
from ansible_collections.gpufleet.cluster.plugins.module_utils._core.errors import GpufleetError

GPUS = ("0000:1b:00.0", "0000:43:00.0")


@pytest.fixture(scope="module")
def stand_in(tmp_path_factory):
    if not shutil.which("cc"):
        pytest.skip("needs a C compiler")
    path = tmp_path_factory.mktemp("libnccl") / "libcuda.so.1"
    gpus = "; ".join(f"echo {address} healthy" for address in GPUS)
    asks = [f'-DASK="{gpus}"', '-DASK_NCCL="echo 127.0.0.1 IB ${STATE:-healthy} 480 470 380"']
    flags = ["-shared", "-fPIC", "-fno-builtin", "-Wl,-soname,libcuda.so.1", *asks]
    subprocess.run(["cc", *flags, "-o", path, *Path(__file__).parents[2].glob("lab/cuda/*.c")], check=True)
    return str(path)


@pytest.fixture(autouse=True)
def node(stand_in, tmp_path, monkeypatch):
    """The ranks' process loads the stand-in before it asks for libcuda by name."""
    monkeypatch.setattr(detached, "FOLDER", str(tmp_path / "run"))
    monkeypatch.setattr(ranks.library, "find", lambda _stem: ctypes.CDLL(stand_in) and stand_in)


def start(place, nodes, unique_id=None, state="healthy", lifetime=20, patience=20):
    return detached.start(f"n{place}", Share(nodes, place, unique_id, 64, {"STATE": state}, lifetime, patience))


def run(*states, **limits):
    unique_id = start(0, len(states), None, states[0], **limits).get("unique_id")
    for place, state in enumerate(states[1:], 1):
        start(place, len(states), unique_id, state, **limits)
    return [detached.collect(f"n{place}", 20) for place in range(len(states))]


@pytest.mark.parametrize(("nodes", "rate"), [(1, 480), (2, 470), (3, 380)])
def test_the_ranks_meet_sum_rightly_and_leave_nothing(nodes, rate):
    for answer in run(*["healthy"] * nodes):
        assert (answer["stage"], answer["wrong_elements"], answer["network"]) == ("done", {}, "IB")
        assert bus_gbytes_per_s(2**26, answer["sum_s"], 2 * nodes) == pytest.approx(rate)
    assert os.listdir(detached.FOLDER) == []


def test_one_flipped_bit_is_seen_by_every_rank():
    assert [set(answer["wrong_elements"]) for answer in run("healthy", "wrong")] == [set(GPUS)] * 2


def test_a_rank_that_stands_in_for_another_is_seen(monkeypatch):
    real = addends.of_ranks
    monkeypatch.setattr(addends, "of_ranks", lambda numbers: real([0] if numbers == [1] else numbers))
    assert run("healthy")[0]["wrong_elements"] == dict.fromkeys(GPUS, 13 * 2**24)


def test_a_check_that_did_not_run_is_no_pass(monkeypatch):
    monkeypatch.setattr(ranks._Rank, "_launch", lambda *_arguments: None)
    assert set(run("healthy")[0]["wrong_elements"]) == set(GPUS)


def test_a_sum_that_hangs_ends_long_before_the_rounds_deadline():
    began = time.monotonic()
    answers = run("healthy", "hang", patience=2)
    assert time.monotonic() - began < 15
    assert [(answer["stage"], answer["is_stuck"]) for answer in answers] == [("summing", False)] * 2


def test_ranks_whose_peer_never_comes_end_by_themselves_and_the_next_run_removes_their_files():
    start(0, 2, lifetime=1)
    process = detached._read("n0")
    detached._wait_until(lambda: not detached._is_running(process), 10)
    assert not detached._is_running(process)
    detached.start("later", Share(1, 0, None, 64, {}, 20, 20))
    assert detached.collect("later", 20)["stage"] == "done"
    assert os.listdir(detached.FOLDER) == []


@pytest.mark.parametrize(("wait_s", "is_cancelled"), [(0, False), (60, True)])
def test_collecting_ends_the_ranks_at_the_deadline_or_when_the_run_is_cancelled(monkeypatch, wait_s, is_cancelled):
    monkeypatch.setattr(detached, "caller_is_gone", lambda: is_cancelled)
    start(0, 2, lifetime=60)
    pid = detached._read("n0")["pid"]
    assert detached.collect("n0", wait_s)["stage"] != "done"
    assert os.waitpid(pid, os.WNOHANG) == (pid, signal.SIGKILL)


def test_a_peer_that_dies_is_an_error_that_says_so():
    start(1, 2, start(0, 2)["unique_id"], "hang")
    detached._wait_until(lambda: detached._read("n1")["stage"] == "summing", 10)
    detached.collect("n1", 0)
    answer = detached.collect("n0", 20)
    assert answer["is_error_remote"]
    assert "closed by remote peer" in answer["warning"]


def test_a_missing_library_is_told_from_an_error(monkeypatch):
    monkeypatch.setattr(ranks.library, "find", lambda _stem: None)
    assert run("healthy")[0]["has_no_library"]


@pytest.mark.parametrize(
    ("nodes", "place", "unique_id", "size_mib"),
    [
        (2, 2, "00" * 128, 1),
        (2, 1, None, 1),
        (2, 1, "00", 1),
        (2, 0, "00" * 128, 1),
        (1, 0, None, 0),
        (1, 0, None, 8193),
    ],
)
def test_a_share_that_cannot_be_is_refused(nodes, place, unique_id, size_mib):
    with pytest.raises(GpufleetError):
        Share(nodes, place, unique_id, size_mib, {}, 1, 1)


def test_no_two_ranks_or_sums_add_the_same():
    patterns = [addends.of_ranks([rank]).in_sum(number) for rank in range(512) for number in range(13)]
    assert len(set(patterns)) == len(patterns)
    assert all(pattern.scale % 2 for pattern in patterns)


def test_a_gpu_that_cuda_does_not_find_is_an_error():
    detached.start("short", Share(1, 0, None, 64, {"CUDA_VISIBLE_DEVICES": "GPU-a,GPU-b,GPU-c"}, 20, 20))
    answer = detached.collect("short", 20)
    assert (answer["stage"], "error" in answer) == ("starting CUDA", True)
