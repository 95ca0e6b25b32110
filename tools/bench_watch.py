"""What the node's watch costs on this machine, which needs a real GPU, PyTorch and root. It leaves nothing running."""

import argparse
import contextlib
import importlib
import json
import os
import re
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ansible_collections.gpufleet.cluster.plugins.module_utils._core import state
from ansible_collections.gpufleet.cluster.plugins.module_utils._core.runner import system_python
from ansible_collections.gpufleet.cluster.plugins.module_utils._watch import config, units
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._actions import archive

MOST_CPU_S, MOST_MIB, MOST_HOOK_S, MOST_SLOWDOWN = 1.0, 64, 0.2, 0.01
_RUNS, _TURNS, _TURN_S = 15, 8, 6


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_s: float
    peak_mib: float


def _memory_mib(pid: int) -> float:
    """The process and all that it has started, with each shared page counted once."""
    with contextlib.suppress(OSError):
        own = sum(map(int, re.findall(r"(?m)^Pss: +(\d+)", Path(f"/proc/{pid}/smaps").read_text())))
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        return own / 1024 + sum(_memory_mib(int(child)) for child in children)
    return 0


def _cost(command: list[str], reads_memory: bool = False) -> Cost:
    start, peak = time.monotonic(), 0.0
    pid = os.posix_spawn(command[0], command, os.environ)
    while not (ended := os.wait4(pid, os.WNOHANG if reads_memory else 0))[0]:
        peak = max(peak, _memory_mib(pid))
    if ended[1]:
        sys.exit(f"gpufleet-health {command[-1]} has failed.")
    return Cost(time.monotonic() - start, ended[2].ru_utime + ended[2].ru_stime, peak)


@contextlib.contextmanager
def _back_to_back(command: list[str]) -> Iterator[None]:
    stop = threading.Event()

    def repeat() -> None:
        while not stop.is_set():
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)

    thread = threading.Thread(target=repeat)
    thread.start()
    yield
    stop.set()
    thread.join()


def _slowdown(command: list[str], size: int) -> float:
    """In turns with and without passes, so that a GPU that warms up slows both."""
    torch = importlib.import_module("torch")
    matrix = torch.randn(size, size, dtype=torch.bfloat16, device="cuda")

    def tflops() -> float:
        start, products = time.monotonic(), 0
        while time.monotonic() - start < _TURN_S:
            for _product in range(100):
                matrix @ matrix
            torch.cuda.synchronize()
            products += 100
        return 2 * size**3 * products / (time.monotonic() - start) / 1e12

    tflops()
    alone, watched = [], []
    for _turn in range(_TURNS):
        alone.append(tflops())
        with _back_to_back(command):
            watched.append(tflops())
    for title, rates in (("alone", alone), ("beside passes", watched)):
        print(f"products {title}: {statistics.mean(rates):.1f} TFLOP/s, from {min(rates):.1f} to {max(rates):.1f}")
    return 1 - statistics.mean(watched) / statistics.mean(alone)


def _install(expected: dict[str, float]) -> list[str]:
    """Into folders that only this process and its children see."""
    if os.environ.get("BENCH_WATCH_UNSHARED") != str(os.getpid()):
        os.environ["BENCH_WATCH_UNSHARED"] = str(os.getpid())
        os.execvp("unshare", ["unshare", "--mount", *sys.orig_argv])
    for folder in ("/run/gpufleet", state.DIRECTORY):
        subprocess.run(["mount", "--mkdir", "--types=tmpfs", "--options=mode=755", "bench", folder], check=True)
    state.save(config.NAME, {"expected": expected})
    Path(units.program()).write_bytes(archive.build())
    return [system_python(), "-IS", units.program()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fabric", action="store_true", help="check as on a node with an NVLink fabric")
    parser.add_argument("--size", type=int, default=8192, help="of the matrices; 0 runs no product")
    options = parser.parse_args()
    expected = {"timeout": 60, "mount_timeout": 10, "fabric_timeout": 0, "port_timeout": 0, "imex": options.fabric}
    program = _install(expected)
    answer = json.loads(subprocess.run([*program, "check", "--json"], stdout=subprocess.PIPE, check=False).stdout)
    print(" ".join(f"{item['check']}={item['status']}" for item in answer["findings"]))
    passes = [_cost([*program, "timer"]) for _run in range(_RUNS)]
    hooks = [_cost([*program, "slurm-prolog"]).seconds for _run in range(_RUNS)]
    figures = [
        ("a pass, median seconds of CPU", statistics.median(cost.cpu_s for cost in passes), MOST_CPU_S),
        ("a pass, peak MiB", max(_cost([*program, "timer"], True).peak_mib for _run in range(5)), MOST_MIB),
        ("the prolog, most seconds", max(hooks), MOST_HOOK_S),
    ]
    print(f"a pass, median seconds: {statistics.median(cost.seconds for cost in passes):.3f}")
    if options.size:
        figures.append(("the products' slowdown", _slowdown([*program, "timer"], options.size), MOST_SLOWDOWN))
    for title, figure, limit in figures:
        print(f"{title}: {figure:.4f} (limit {limit})")
    sys.exit(any(figure >= limit for _title, figure, limit in figures))


if __name__ == "__main__":
    main()
