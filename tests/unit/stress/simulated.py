"""A node whose supervisor and workers are real processes, on the lab's libcuda and cuBLAS. They inherit the patches."""

import json
import os
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from ansible_collections.gpufleet.cluster.plugins.module_utils._cuda import driver
from ansible_collections.gpufleet.cluster.plugins.module_utils._cuda.library import Library
from ansible_collections.gpufleet.cluster.plugins.module_utils._cuda_check import idle
from ansible_collections.gpufleet.cluster.plugins.module_utils._guard import schedulers
from ansible_collections.gpufleet.cluster.plugins.module_utils._probes import (
    kernel_log,
    link_errors,
    processes,
    workloads,
)
from ansible_collections.gpufleet.cluster.plugins.module_utils._probes.nvidia_smi.document import parse_document
from ansible_collections.gpufleet.cluster.plugins.module_utils._stress import control, model, sampler, store, supervisor

LAB = Path(__file__).parents[2] / "lab"
[H100] = parse_document((LAB / "node/h100-q-x.xml").read_text()).gpus
ASK = "cd $ANSWERS && cat $(echo $CUDA_VISIBLE_DEVICES | tr , ' ')"
DEFAULTS = {name: option.get("default") for name, option in {**model.OPTIONS, **idle.OPTIONS}.items()}


def address(index):
    return f"0000:{index}d:00.0"


def gpu(index, **values):
    return {**H100, "index": index, "uuid": f"GPU-{index}", "pci_address": address(index), "processes": [], **values}


def brief(findings):
    """Of those that neither pass nor are skipped: the check, the status, and the GPUs that are blamed."""
    return [
        (item["check"], item["status"], [int(device[5]) for device in item.get("devices", ())])
        for item in findings
        if item["status"] not in ("pass", "skip")
    ]


def until(is_so, seconds=30):
    deadline = time.monotonic() + seconds
    while not is_so():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.fixture(scope="session")
def libraries(tmp_path_factory):
    if not shutil.which("cc"):
        pytest.skip("needs a C compiler")
    folder = tmp_path_factory.mktemp("libraries")
    flags = ["-shared", "-fPIC", "-fno-builtin", f'-DASK="{ASK}"', '-DLOAD="/proc/self/cwd/load-%s"']
    subprocess.run(["cc", *flags, "-o", folder / "libcuda.so.1", *LAB.glob("cuda/*.c")], check=True)
    (folder / "libcublasLt.so.13").symlink_to("libcuda.so.1")
    return folder


class Node:
    def __init__(self, folder, libraries):
        self.folder, self.libraries = folder, libraries
        self.workloads, self.schedulers = workloads.Workloads(), []
        self.has("healthy", "healthy", "healthy")

    def has(self, *states, capability=90, memory_mib=16000, links=18):
        self.count = len(states)
        for index, state in enumerate(states):
            line = f"{address(index).upper()} {state} {capability} {memory_mib} {links}\n"
            (self.folder / f"GPU-{index}").write_text(line)

    def reads(self, index, under_load=False, **values):
        """Changes what nvidia-smi says of a GPU: at once, or from when it is first loaded."""
        (self.folder / "new").write_text(json.dumps(values))
        (self.folder / "new").rename(self.folder / f"reads-{index}-{under_load}")

    def is_loaded(self, index=0):
        return (self.folder / f"load-{address(index).upper()}").exists()

    def query(self, **_options):
        gpus = [gpu(index) for index in range(self.count)]
        for index, item in enumerate(gpus):
            for under_load in (False, self.is_loaded(index)):
                path = self.folder / f"reads-{index}-{under_load}"
                item.update(json.loads(path.read_text()) if path.exists() else {})
        topology = {f"GPU{row}": {f"GPU{column}": "NV18" for column in range(self.count)} for row in range(self.count)}
        known = {"driver_version": "580.95.05", "attached_gpus": self.count, "topology": topology}
        return {"status": "ok", "message": None, "gpus": gpus, **known}

    def log(self):
        path = self.folder / "dmesg"
        return kernel_log.Log("dmesg", kernel_log.parse(path.read_text() if path.exists() else ""))

    def call(self, run="a", check_mode=False, **options):
        """One call of the module. `run` is a hexadecimal digit that stands for a run of Ansible."""
        given = {"duration": 1, "library_folder": str(self.libraries), "run_secret": run * 32, "wait": 60, **options}
        self.findings, self.result = control.handle({**DEFAULTS, **given}, check_mode)
        return brief(self.findings)

    def processes(self):
        """Those of the latest test that still live."""
        session = store.load().pid
        alive = []
        for process in processes.running():
            fields = processes.peek(f"/proc/{process.pid}/stat").rpartition(") ")[2].split()
            if fields[3:4] == [str(session)] and fields[0] != "Z":
                alive.append(process.pid)
        return alive


@pytest.fixture
def node(libraries, tmp_path, monkeypatch):
    made = Node(tmp_path, libraries)

    def load(_name, signatures):
        os.chdir(tmp_path)
        return Library(str(libraries / "libcuda.so.1"), signatures)

    monkeypatch.setenv("ANSWERS", str(tmp_path))
    monkeypatch.setattr(driver, "Library", load)
    for module in (idle, sampler, supervisor):
        monkeypatch.setattr(module, "query", made.query)
    monkeypatch.setattr(sampler, "_PAUSE_S", 0.1)
    monkeypatch.setattr(store, "SWITCHES", str(tmp_path / "switches"))
    monkeypatch.setattr(kernel_log, "probe", made.log)
    monkeypatch.setattr(link_errors, "of_nvlinks", lambda _timeout_s: {})
    monkeypatch.setattr(workloads, "probe", lambda: made.workloads)
    monkeypatch.setattr(schedulers, "undrained", lambda: made.schedulers)
    monkeypatch.setattr(os, "geteuid", lambda: 0)
    yield made
    if store.is_running():
        os.kill(store.load().pid, 9)
