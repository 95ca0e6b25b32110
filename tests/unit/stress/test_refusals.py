import math

import pytest

from ansible_collections.gpufleet.cluster.plugins.module_utils._core import isolated
from ansible_collections.gpufleet.cluster.plugins.module_utils._core.errors import GpufleetError
from ansible_collections.gpufleet.cluster.plugins.module_utils._guard.model import Reason
from ansible_collections.gpufleet.cluster.plugins.module_utils._probes.processes import Process
from ansible_collections.gpufleet.cluster.plugins.module_utils._stress import store
from tests.lab import cuda_refusals


@pytest.mark.parametrize(
    "options",
    [
        *({"duration": value} for value in (0, -1, math.nan, math.inf)),
        {"hang_timeout": 0},
        {"parts": []},
        {"max_temperature_c": 185},
        {"library_folder": "/nowhere"},
        {"run_secret": "../../etc/passwd"},
    ],
)
def test_a_bad_option_is_named(node, options):
    with pytest.raises(GpufleetError, match=next(iter(options))):
        node.call(**options)
    assert store.load() is None


@pytest.mark.parametrize(
    "scene",
    [
        lambda node: node.workloads.processes.append(Process(7, "train")),
        lambda node: node.schedulers.append(Reason("not_drained", "Slurm may start a job")),
        lambda node: node.reads(1, mig_enabled=True),
        lambda node: node.reads(1, compute_mode="Prohibited"),
    ],
    ids=["job", "undrained", "mig", "prohibited"],
)
def test_nothing_starts_on_a_node_that_is_not_free(node, scene):
    scene(node)
    node.call()
    assert [(item["check"], item["status"]) for item in node.findings] == [("stress.run", "skip")]
    assert (node.result["state"], store.load()) == ("skipped", None)


@pytest.mark.parametrize("state", ["finished", "stopped"])
def test_check_mode_touches_nothing(node, state):
    before = set(node.folder.iterdir())
    node.call(check_mode=True, state=state)
    assert (node.result["state"], set(node.folder.iterdir())) == ("skipped", before)


def test_the_labs_libraries_refuse_what_the_real_ones_refuse(node, libraries, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "GPU-0")
    path = str(libraries / "libcuda.so.1")
    assert isolated.call(lambda: cuda_refusals.answers(path, path), 30) == cuda_refusals.EXPECTED
