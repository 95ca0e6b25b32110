"""Every preset, era of names and source, each on hardware that calls for it, in one run."""

from types import SimpleNamespace

import pytest

from tests.scenarios.site import UNVERIFIED

pytestmark = pytest.mark.part(name="stacks")

NO_CONTAINERS = {"container_toolkit_version": "none", "gpufleet_hardware": None}
DRIVER_ONLY = {**NO_CONTAINERS, "cuda_versions": []}
#: The lab's hardware, the settings, and packages that must be installed and held.
NODES = {
    "dgx01": (
        "dgx_b200",
        {**NO_CONTAINERS, "gpufleet_stack": "620-lts"},
        {
            "nvidia-dkms-open": "620.70.06-1ubuntu1",
            "libnvidia-fmdrv1": "620.70.06-1ubuntu1",
            "nvidia-fabricmanager-direct": "2.0.0.rel106-1",
            "nvlsm": "2025.10.14-1",
            "cuda-toolkit-13-5": "13.5.0-1",
            "libnccl2": "2.32.6-1+cuda13.5",
        },
    ),
    "dgx02": (
        "v100",
        {**NO_CONTAINERS, "gpufleet_stack": "volta", "cudnn_version": 8},
        {"nvidia-dkms-580": "580.178.04-1ubuntu1", "cuda-toolkit-12-9": "12.9.1-1", "libcudnn8": "8.9.7.29-1+cuda12.2"},
    ),
    "dgx03": (
        "dgx_a100",
        {**DRIVER_ONLY, "nvidia_driver_version": 570, "nvidia_driver_compute_only": False},
        {"libnvidia-gl-570": "570.211.01-0ubuntu1", "nvidia-fabricmanager-570": "570.211.01-1"},
    ),
    "dgx04": (
        "gb200",
        {**DRIVER_ONLY, "nvidia_driver_version": 595},
        {"nvidia-dkms-open": "595.91.07-1ubuntu1", "nvidia-imex": "595.91.07-1ubuntu1"},
    ),
    "dgx05": (
        "dgx_h100",
        {**DRIVER_ONLY, "nvidia_driver_source": "ubuntu", "nvidia_driver_signed_modules": True},
        {
            "nvidia-utils-580-server": "580.178.04-0ubuntu0.24.04.1",
            "nvidia-fabricmanager-580": "580.178.04-0ubuntu0.24.04.1",
        },
    ),
    "dgx06": (
        "t4",
        {
            **DRIVER_ONLY,
            "nvidia_driver_source": "ubuntu",
            "nvidia_driver_ubuntu_variant": "desktop",
            "nvidia_driver_version": 580,
        },
        {"nvidia-dkms-580-open": "580.196.07-0ubuntu0.24.04.1"},
    ),
    "dgx07": (
        "none",
        {**DRIVER_ONLY, "preflight_allow_no_gpu": True, "gpufleet_hardware": "dgx_h100"},
        {"nvidia-dkms-580-open": "580.178.04-1ubuntu1", "nvidia-fabricmanager": "580.178.04-1ubuntu1"},
    ),
}
HOSTS = {node: entry[1] for node, entry in NODES.items()}


@pytest.fixture(scope="module")
def outcome(lab, site):
    """A first run, each node's packages and holds after it, and a second run."""
    lab.up(nodes=len(NODES))
    for node, entry in NODES.items():
        lab.reset(node, hardware=entry[0])
    lab.fault("dgx05", "secure-boot")
    lab.fault("dgx06", "secure-boot-enrolled")
    first = site.run(hosts=HOSTS)
    found = {node: (site.packages(node), site.held(node)) for node in NODES}
    return SimpleNamespace(first=first, found=found, second=site.run(hosts=HOSTS))


@pytest.fixture
def a100(site):
    """With the stack of dgx03, on a node of its own."""
    hardware, settings, _packages = NODES["dgx03"]
    site.converged("dgx01", lab_options={"hardware": hardware}, **settings)
    return settings


@pytest.mark.parametrize("node", NODES)
def test_the_node_gets_its_stack_held(outcome, node):
    expected, (installed, held) = NODES[node][2], outcome.found[node]
    assert {name: installed.get(name) for name in expected} == expected
    assert set(expected) <= held


def test_all_are_verified_and_a_second_run_changes_nothing(outcome):
    # The last has no GPU to verify.
    assert outcome.first.standings() == {"ok": len(NODES) - 1, UNVERIFIED: 1}
    assert [outcome.second.changed(node) for node in NODES] == [0] * len(NODES)


def test_an_a100_board_whose_fabric_is_down_fails_although_nvidia_smi_looks_well(lab, site, a100):
    lab.fault("dgx01", "fabric-stuck")
    run = site.run(playbook="playbooks/verify.yml", verify_fabric_timeout=1, status=2, **a100)
    assert "cuInit returned 802" in run.findings("FAIL", "dgx01")


def test_a_driver_is_changed_as_the_manual_says(lab, site, a100):
    """Across branches, eras of names and flavours."""
    node = "dgx01"
    lab.sh(node, "systemctl stop nvidia-fabricmanager nvidia-persistenced; modprobe -r nvidia_uvm nvidia")
    assert site.run(**DRIVER_ONLY, gpufleet_stack="620-lts").standings() == {"ok": 1}
    assert site.driver(node) == "620.70.06"
    assert [name for name, version in site.packages(node, "nvidia").items() if version.startswith("570")] == []
