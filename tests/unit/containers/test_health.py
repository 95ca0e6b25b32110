import json

import pytest

from ansible_collections.gpufleet.cluster.plugins.module_utils._containers import cdi_files
from ansible_collections.gpufleet.cluster.plugins.module_utils._health.containers import area
from ansible_collections.gpufleet.cluster.plugins.module_utils._health.model import Context, Settings
from tests.unit.containers.test_cdi import NEW, OLD, TWO_GPUS, load_driver, spec, without_the_second_gpu
from tests.unit.nodes import converged, text


def examined(check, runtimes=None, gpus=()):
    found = area.examine(Context(converged(NEW), {"gpus": gpus}, Settings(runtimes=runtimes))).findings
    return [item for item in found if item["check"] == check]


def statuses(*arguments):
    return [item["status"] for item in examined(*arguments)]


def test_an_outdated_second_specification_is_named_with_its_driver(node):
    load_driver(node, NEW)
    node.write(f"{cdi_files.DYNAMIC}/nvidia.yaml", spec(node, NEW))
    assert statuses("container.cdi") == ["pass"]
    node.write(f"{cdi_files.STATIC}/nvidia.yaml", spec(node, OLD))
    assert statuses("container.cdi") == ["fail", "pass"]
    assert f"names 1 missing path from driver {OLD}" in text(examined("container.cdi"))


@pytest.mark.parametrize(("has_mig", "status"), [(False, "fail"), (True, "pass")])
def test_a_gpu_that_has_come_back_since_the_specification_was_made_is_missed(node, monkeypatch, has_mig, status):
    without_the_second_gpu(node, monkeypatch)
    gpus = [
        {"index": index, "pci_address": address, "serial": None, "lost": False, "mig_enabled": has_mig}
        for index, address in enumerate(TWO_GPUS)
    ]
    assert statuses("container.cdi", None, gpus) == [status]


def test_two_current_specifications_in_one_folder_fail(node):
    load_driver(node, NEW)
    for name in ("a", "b"):
        node.write(f"{cdi_files.STATIC}/{name}.yaml", spec(node, NEW))
    assert statuses("container.cdi") == ["pass", "fail"]


@pytest.mark.parametrize(
    ("settings", "has_toolkit", "declared", "undeclared"),
    [
        (json.dumps({"runtimes": {"nvidia": {"path": "nvidia-container-runtime"}}}), True, "pass", "pass"),
        (json.dumps({"runtimes": {"nvidia": {"path": "/gone/nvidia-container-runtime"}}}), True, "fail", "fail"),
        ("{}", True, "fail", "pass"),
        ("{}", False, "fail", "warn"),
        ('{"runtimes": ', True, "fail", "fail"),
    ],
)
def test_docker_must_be_able_to_give_out_gpus(node, settings, has_toolkit, declared, undeclared):
    for program in ["dockerd", *["nvidia-container-runtime", "nvidia-container-runtime-hook"] * has_toolkit]:
        node.program(program)
    node.write(node.daemon_json, settings)
    assert statuses("container.runtime", []) + statuses("container.runtime") == [declared, undeclared]


@pytest.mark.parametrize("runtime", ["containerd", "crio"])
def test_a_runtime_of_kubernetes_passes_once_it_is_configured(node, runtime, monkeypatch):
    node.containerd_without_dump("1.7.24")
    node.program("crio")
    monkeypatch.setattr(area, "which", lambda program: program)
    assert statuses("container.runtime", [runtime]) == ["fail"]
    node.configure(runtime)
    assert statuses("container.runtime", [runtime]) == ["pass"]


@pytest.mark.parametrize(
    ("active", "is_enabled", "named", "status"),
    [
        ("docker.service", True, [], "pass"),
        ("docker.socket", True, [], "fail"),
        ("docker.socket", False, ["docker"], "pass"),
        ("", False, ["docker"], "fail"),
        ("", False, [], "warn"),
        ("", False, None, "warn"),
    ],
)
def test_a_runtime_that_is_down_fails_if_it_is_named_or_enabled(node, active, is_enabled, named, status):
    node.program("dockerd")
    node.systemd.pids[active] = 7
    node.systemd.enabled = {"docker.service"} if is_enabled else set()
    assert statuses("container.service", named) == [status]


@pytest.mark.parametrize(
    ("program", "status"),
    [
        ("print('runc version 1.1.12')", "fail"),
        ("", "fail"),
        ("import os; os.execv('/usr/bin/nvidia-container-runtime', sys.argv)", "pass"),
        ("print('NVIDIA Container Runtime version 1.20.1')", "pass"),
    ],
)
def test_a_handler_that_runs_another_program_fails_unless_that_leads_to_nvidias(node, program, status):
    node.program("dockerd")
    node.program("other", program)
    node.write(node.daemon_json, json.dumps({"runtimes": {"nvidia": {"path": str(node.root / "bin/other")}}}))
    assert statuses("container.runtime", []) == [status]
