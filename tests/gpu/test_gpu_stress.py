"""gpu_stress on this machine's own GPU, beside PyTorch. It needs root and an idle GPU, and takes five minutes.

The tests through Ansible come first, since the others keep the GPU open. Run it with `-s` to see the figures.
"""

import json
import os
import signal
import statistics
import subprocess
import sys
import time
from pathlib import Path

import pytest

from ansible_collections.gpufleet.cluster.plugins.module_utils._core import isolated
from ansible_collections.gpufleet.cluster.plugins.module_utils._cuda import cublas, driver
from ansible_collections.gpufleet.cluster.plugins.module_utils._cuda.library import find
from ansible_collections.gpufleet.cluster.plugins.module_utils._probes import processes
from ansible_collections.gpufleet.cluster.plugins.module_utils._probes.nvidia_smi.query import query
from ansible_collections.gpufleet.cluster.plugins.module_utils._stress import (
    copies,
    memory,
    precisions,
    products,
    store,
)
from ansible_collections.gpufleet.cluster.plugins.module_utils._stress.kernels import Kernels
from tests.lab import cuda_refusals

pytestmark = pytest.mark.skipif(os.geteuid() or not os.path.exists("/dev/nvidiactl"), reason="needs root and a GPU")
COLLECTIONS = Path(__file__).parents[2] / ".collections"
#: As long as bf16 has in a test of the default duration.
SUSTAINED_S = 18


def play(folder, **options):
    """Starts ansible-playbook. The module's result goes to result.json."""
    folder.mkdir(exist_ok=True)
    tasks = [
        {"gpufleet.cluster.gpu_stress": {"summarised": True, **options}, "register": "stress"},
        {"ansible.builtin.copy": {"content": "{{ stress | to_nice_json }}", "dest": str(folder / "result.json")}},
    ]
    (folder / "play.yml").write_text(json.dumps([{"hosts": "all", "gather_facts": False, "tasks": tasks}]))
    command = [sys.executable, "-m", "ansible", "playbook", "-i", "localhost,", "-c", "local", folder / "play.yml"]
    command += ["-e", f"ansible_python_interpreter={sys.executable}"]
    environment = {**os.environ, "ANSIBLE_COLLECTIONS_PATH": str(COLLECTIONS)}
    return subprocess.Popen(command, env=environment, cwd=folder, stdin=subprocess.DEVNULL, start_new_session=True)


def result_of(run, folder):
    assert run.wait(300) == 0
    return json.loads((folder / "result.json").read_text())


def used_mib():
    return max(gpu["memory_used_mib"] for gpu in query(calls=())["gpus"])


def seconds_until(is_so):
    began = time.monotonic()
    while not is_so():
        assert time.monotonic() - began < 40
        time.sleep(0.1)
    return time.monotonic() - began


def is_free():
    living = [process.name for process in processes.running() if processes.status(process.pid)]
    return used_mib() < 100 and "gpufleet-stress" not in living


def test_two_runs_pass_and_the_gpus_own_figures_agree_within_two_percent(tmp_path):
    results = []
    for folder in (tmp_path / "first", tmp_path / "second"):
        began = time.monotonic()
        results.append(result_of(play(folder), folder))
        print(f"{time.monotonic() - began:.0f} s:", results[-1]["findings"], sep="\n")
    first, second = (result["gpus"][0] for result in results)
    print(first["figures"], second["figures"], first["telemetry"], first["errors"], first["libraries"], sep="\n")
    for result in results:
        assert [item for item in result["findings"] if item["status"] not in ("pass", "skip")] == []
    assert results[0]["started"] != results[1]["started"]
    assert first["memory_tested_mib"] >= 0.9 * first["memory_free_mib"]
    assert first["checksums"] == second["checksums"]
    for name, value in first["figures"].items():
        # A virtual machine shares the host's memory and PCIe with others, whose traffic moves those two figures.
        assert value == pytest.approx(second["figures"][name], rel=0.1 if "host" in name else 0.02), name


def test_killing_the_main_process_frees_the_gpu_and_is_no_pass(tmp_path):
    run = play(tmp_path, parts=["memory"])
    seconds_until(lambda: used_mib() > 4000)
    os.kill(store.load().pid, signal.SIGKILL)
    print(f"free {seconds_until(is_free):.1f} s after SIGKILL")
    result = result_of(run, tmp_path)
    assert (result["state"], {item["status"] for item in result["findings"]}) == ("interrupted", {"unknown"})


def test_ctrl_c_leaves_nothing_running(tmp_path):
    run = play(tmp_path, parts=["bf16"])
    seconds_until(lambda: used_mib() > 1500)
    os.killpg(run.pid, signal.SIGINT)
    print(f"free {seconds_until(is_free):.1f} s after Ctrl-C")
    assert run.wait(30) != 0
    assert store.load_outcome()["state"] == "cancelled"


def test_the_test_outlives_its_controller_and_the_next_run_collects_it(tmp_path):
    run = play(tmp_path, parts=["fp16"], duration=5)
    seconds_until(lambda: used_mib() > 1500)
    for process in processes.running():
        if run.pid in [ancestor.pid for ancestor in processes.ancestry(process.pid)[1:2]]:
            os.kill(process.pid, signal.SIGKILL)
    run.kill()
    result = result_of(play(tmp_path, parts=["fp16"], duration=5), tmp_path)
    assert (result["state"], result["is_resumed"]) == ("finished", True)


def test_a_gpu_above_the_limit_is_stopped(tmp_path):
    limit_c = max(max(gpu["temperature_c"] for gpu in query(calls=())["gpus"]) + 5, 30)
    result = result_of(play(tmp_path, parts=["bf16"], max_temperature_c=limit_c), tmp_path)
    print(result["gpus"][0]["stopped_because"])
    assert (result["gpus"][0]["stopped"], result["gpus"][0]["stopped_in"]) == ("thermal", "bf16")
    assert is_free()


def test_the_real_libraries_refuse_what_the_labs_refuse():
    assert isolated.call(lambda: cuda_refusals.answers("libcuda.so.1", find(cublas.STEM)), 60) == cuda_refusals.EXPECTED


@pytest.fixture(scope="module")
def torch():
    return pytest.importorskip("torch")


@pytest.fixture(scope="module")
def kernels():
    device = driver.devices()[0]
    device.use()
    return Kernels(device)


@pytest.fixture(scope="module")
def library(torch, kernels):
    """The very cuBLAS that PyTorch has loaded."""
    [path] = {line.split()[-1] for line in Path("/proc/self/maps").read_text().splitlines() if cublas.STEM in line}
    return cublas.Cublas(path)


def figure(reports):
    reports = list(reports)
    assert not any(report.wrong or report.obstacle for report in reports)
    [value] = reports[-1].figures.values()
    return value


def sustained(torch, work, seconds):
    """Calls a second, by the GPU's clock and without the first third of the time, as the module measures."""
    began, times_s = time.monotonic(), []
    while time.monotonic() - began < seconds:
        is_warm = time.monotonic() - began > seconds / 3
        start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        start.record()
        for _call in range(100):
            work()
        end.record()
        end.synchronize()
        if is_warm:
            times_s.append(start.elapsed_time(end) / 1000)
    return 100 / statistics.fmean(times_s)


def pytorch_tflops(torch, depth):
    left, right = (torch.randn(8192, depth, device="cuda", dtype=torch.bfloat16) for _operand in range(2))
    result = torch.empty(8192, 8192, device="cuda", dtype=torch.bfloat16)
    right = right if depth == 8192 else right.T
    return 2 * 8192**2 * depth * sustained(torch, lambda: torch.mm(left, right, out=result), SUSTAINED_S) / 1e12


def test_bf16_with_the_comparison_on_reaches_97_percent_of_pytorch(torch, kernels, library):
    square = pytorch_tflops(torch, 8192)
    ours = figure(products.run(kernels, library, "bf16", SUSTAINED_S, 1))
    same_shape = pytorch_tflops(torch, products.ROW_BYTES // 2)
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}, cuBLAS {library.version()}")
    print(f"bf16 TFLOP/s: ours {ours:.1f}; PyTorch {square:.1f} square, {same_shape:.1f} in our shape")
    assert ours >= 0.97 * max(square, same_shape)


def test_memory_bandwidth_reaches_95_percent_of_pytorchs_copy(torch, kernels):
    torch.cuda.empty_cache()
    ours = figure(memory.run(kernels, 3))
    source = torch.randn(2**30, device="cuda")
    target = torch.empty_like(source)
    theirs = 2 * source.nbytes * sustained(torch, lambda: target.copy_(source), 3) / 1e9
    print(f"memory GB/s: ours {ours:.0f}, PyTorch {theirs:.0f}")
    assert ours >= 0.95 * theirs


@pytest.mark.parametrize("form", [precisions.FP32, precisions.FP16, precisions.BF16, precisions.FP8])
def test_the_operands_are_random_with_the_mean_and_variance_of_randn(kernels, form):
    buffer = kernels.allocate(2**18)
    kernels.write_numbers(buffer, 7, form.exponent_bits, form.fraction_bits)
    numbers = precisions.decode(kernels.device.read(*buffer), form)
    assert (statistics.fmean(numbers), statistics.pstdev(numbers)) == pytest.approx((0, 1), abs=0.02)
    assert abs(statistics.correlation(numbers[1:], numbers[:-1])) < 0.02
    assert numbers.count(0) < len(numbers) / 500


@pytest.mark.parametrize("name", precisions.BY_NAME)
def test_rounding_stays_well_within_the_references_tolerance(kernels, library, monkeypatch, name):
    if kernels.device.compute_capability() < precisions.BY_NAME[name].since_compute_capability:
        pytest.skip("the GPU lacks it")
    errors, error = [], precisions.error
    monkeypatch.setattr(precisions, "error", lambda *given: errors.append(error(*given)) or errors[-1])
    monkeypatch.setattr(products, "_SAMPLED_ROWS", 12)
    figure(products.run(kernels, library, name, 0.1, 2))
    print(
        f"{name}: the largest of {len(errors)} errors is {max(errors) / precisions.BY_NAME[name].tolerance:.3f} of it"
    )
    assert max(errors) < precisions.BY_NAME[name].tolerance / 4


def flip_after(monkeypatch, owner, method, call, device, address_of):
    """Flips one bit in the GPU's memory, through the driver, after that call of the method."""
    original, calls = getattr(owner, method), []

    def flipping(self, *arguments):
        original(self, *arguments)
        calls.append(arguments)
        if len(calls) == call:
            address = address_of(*arguments)
            device.write(address, bytes([device.read(address, 1)[0] ^ 1]))

    monkeypatch.setattr(owner, method, flipping)


@pytest.mark.parametrize("offset", [0, 77_777_778, 2 * products.SIDE**2 - 2])
def test_the_lowest_bit_of_one_element_of_one_product_is_caught(kernels, library, monkeypatch, offset):
    flip_after(monkeypatch, cublas.Product, "queue", 3, kernels.device, lambda _left, _right, result: result + offset)
    assert sum(report.wrong for report in products.run(kernels, library, "bf16", 0.5, 1)) == 1


def test_a_product_that_is_not_written_is_caught(kernels, library, monkeypatch):
    queue, calls = cublas.Product.queue, []
    monkeypatch.setattr(cublas.Product, "queue", lambda *given: calls.append(1) or len(calls) == 3 or queue(*given))
    assert sum(report.wrong for report in products.run(kernels, library, "bf16", 0.5, 1)) == products.SIDE**2 // 4


@pytest.mark.parametrize(("call", "offset"), [(1, 0), (9, -1), (50, 12_345_677)])
def test_one_bit_of_a_memory_pattern_is_caught(kernels, monkeypatch, call, offset):
    flip_after(monkeypatch, Kernels, "write_pattern", call, kernels.device, lambda to, _: to.address + offset % to.size)
    assert sum(report.wrong for report in memory.run(kernels, 0)) == 1


def test_one_bit_of_a_copy_through_the_host_is_caught(kernels, monkeypatch):
    flip_after(monkeypatch, Kernels, "write_pattern", 2, kernels.device, lambda to, _: to.address + 999)
    assert sum(report.wrong for report in copies.with_host(kernels, 0)) == 1


def test_one_bit_changes_the_checksum(kernels):
    buffer, checksums = kernels.allocate(2**24), set()
    for offset in (0, 8, 16, 2**24 - 1):
        kernels.device.set_words(buffer.address, 0, buffer.size // 4)
        kernels.device.write(buffer.address + offset, b"\x01")
        checksums.add(kernels.checksum(buffer))
    assert len(checksums) == 4


def test_the_copy_between_gpus_runs_between_two_streams_of_one(kernels):
    """It reaches cuMemcpyPeerAsync where there is no second GPU."""
    reports = list(copies.between_gpus([kernels, Kernels(driver.devices()[0])], 0))
    assert reports[0].pair == (query()["gpus"][0]["pci_address"],) * 2
    assert [report.copied.wrong_words for report in reports if report.copied] == [0, 0]
