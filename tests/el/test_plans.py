"""Each preset, flavour and kind of machine, planned from bare with the real dnf against the lab's RPMs."""

import contextlib
import itertools
from dataclasses import replace
from types import SimpleNamespace
from unittest import mock

import pytest

from ansible_collections.gpufleet.cluster.plugins.module_utils._node import node as node_probe
from ansible_collections.gpufleet.cluster.plugins.module_utils._packages import offers, planner
from ansible_collections.gpufleet.cluster.plugins.module_utils._platform import database, versions
from ansible_collections.gpufleet.cluster.plugins.module_utils._platform.el import dnf
from ansible_collections.gpufleet.cluster.plugins.module_utils._platform.model import Request
from ansible_collections.gpufleet.cluster.plugins.module_utils._platform.sources import Sources
from ansible_collections.gpufleet.cluster.plugins.module_utils._probes import kernels
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._adoption import traits
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._catalog import platforms
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._catalog.presets import PRESETS
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._run.run_state import RunState
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._steps import plan, preflight
from tests.lab import signing
from tests.lab.packages.el import offer
from tests.lab.packages.el.systems import SYSTEMS
from tests.unit import nodes
from tests.unit.nodes import B200, GB200, H100, RTX5090, gpus, text

ADAPTER = {"rdma_adapters": ["0000:c0:00.0"]}
DNF = "dnf -y --setopt=install_weak_deps=0"
NO_LIBRARIES = {"cuda_versions": [], "container_toolkit_version": "none"}


class Planner:
    """It lives inside the root, where it reads the real node. Only the hardware and the running kernel are given."""

    def __init__(self, site, stack):
        self._site, self._stack, self._sessions = site, stack, {}
        self.facts = replace(node_probe.probe(False), gpus=gpus(*[H100] * 8), nvswitches=4, disks=nodes.bare().disks)
        self.facts.has_docker = False
        self.facts.disks["/var/cache/dnf"] = self.facts.disks["/usr"]

    def _plan(self, facts, settings):
        node = replace(self.facts, **facts or {})
        typed = self._site | settings
        made = plan.make(typed, node, nodes.TODAY, plan.Place(frozenset(["gpu_nodes"])))
        assert made["stack"], text(made["findings"])
        sources = Sources.from_params(made["sources"])
        if sources.repositories not in self._sessions:
            self._sessions[sources.repositories] = self._stack.enter_context(dnf.session(sources))
        return node, made, self._sessions[sources.repositories]

    def blockers(self, facts=None, **settings):
        node, made, session = self._plan(facts, settings)
        with mock.patch.object(dnf, "session", lambda _sources: contextlib.nullcontext(session)):
            offered = vars(offers.dry_run(list(map(Request.from_params, made["sets"].values())), Sources()))
        found = preflight.findings(node, RunState({"_gpufleet_plan": made}).stack, made, offered)
        return nodes.with_status(found, "fail", "unknown")

    def set(self, name, facts=None, **settings):
        """Its members, and the version afterwards of each package that it would change."""
        _node, made, session = self._plan(facts, settings)
        planned = planner.plan(Request.from_params(made["sets"][name]), database.here().installed(), session)
        return planned.members, {step.name: step.after for step in planned.steps}


def inside(root, check, kernel=None):
    """Calls `check` with a Planner."""
    keys = ("cuda", "container", "rdma", "epel")
    site = {
        "gpufleet_mirror": root.url,
        **{f"repositories_{key}_fingerprints": [signing.fingerprint(key)] for key in keys},
    }

    def call():
        release = (kernel or SYSTEMS[root.system].kernel).release
        with mock.patch.object(kernels, "running", lambda: release), contextlib.ExitStack() as stack:
            return check(Planner(site, stack))

    return root.call(call)


@pytest.fixture(scope="module", params=SYSTEMS)
def bare(request, make_root):
    """Shared, since planning changes nothing."""
    with make_root(request.param) as root:
        root.become_bare_node()
        yield root


def assert_is_one_driver(members, steps, release):
    """Whatever comes from NVIDIA is pinned at one release, and it can be built with no new kernel."""
    parts = {name: at for name, at in steps.items() if "nvidia" in name and not name.endswith("-direct")}
    assert {versions.upstream(at) for at in parts.values()} == {release}, parts
    assert parts.keys() <= members.keys()
    assert {"dkms", "gcc-c++", "make", "nvidia-persistenced", "python3-dnf-plugin-versionlock"} <= steps.keys()
    assert [name for name in steps if name.startswith("kernel-core")] == []
    assert len([name for name in steps if name.startswith(("kernel-devel-5", "kernel-devel-6"))]) == 1


def test_each_preset_passes_preflight_and_is_one_driver_in_each_flavour(bare):
    def check(node):
        for preset in platforms.find(node.facts.os).presets:
            assert text(node.blockers(ADAPTER, gpufleet_stack=preset, dcgm_enabled=True)) == "", preset
            flavours = (
                ["open"] if preset == "620-lts" else ["proprietary"] if preset == "volta" else ["open", "proprietary"]
            )
            for flavour, is_compute in itertools.product(flavours, (True, False)):
                choice = {"nvidia_driver_kernel_modules": flavour, "nvidia_driver_compute_only": is_compute}
                members, steps = node.set("nvidia_driver", gpufleet_stack=preset, **choice)
                assert_is_one_driver(members, steps, PRESETS[preset].driver)
                kmod = f"kmod-nvidia-{'open' if flavour == 'open' else 'latest'}-dkms"
                assert [name for name in steps if name.startswith("kmod-")] == [kmod]
                assert ("nvidia-driver-libs" in steps) != is_compute

    inside(bare, check)


def test_each_machine_gets_its_fabric_software_on_both_sides_of_the_renames(bare):
    eras = {
        "580.178.04": ("nvidia-fabricmanager", "nvidia-imex"),
        "620.70.06": ("nvidia-fabricmanager-direct", "nvidia-imex-direct"),
    }
    if bare.system == "rocky9":
        eras["570.211.01"] = ("nvidia-fabric-manager", "nvidia-imex-570")
    b200 = {"gpus": gpus(*[B200] * 8), "nvswitches": 0, "switch_management_ports": True}

    def check(node):
        for release, (manager, imex) in eras.items():
            for facts, wanted in (
                (b200, {manager}),
                ({"gpus": gpus(*[GB200] * 4), "nvswitches": 0}, {imex}),
                ({"gpus": gpus(RTX5090), "nvswitches": 0}, set()),
            ):
                members, steps = node.set("nvidia_driver", facts, nvidia_driver_version=release, **NO_LIBRARIES)
                assert_is_one_driver(members, steps, release)
                assert {name for name in steps if name.startswith(("nvidia-fabric", "nvidia-imex"))} == wanted
        assert {"nvlsm", "infiniband-diags"} <= node.set("nvlsm", b200)[1].keys()

    inside(bare, check)


def test_the_libraries_the_tools_and_doca_resolve_and_pin_all_that_is_nvidias(bare):
    def check(node):
        members, steps = node.set("cuda", cuda_build_tools=True)
        assert {name for name in steps if name.startswith(("cuda-", "libcu"))} <= members.keys()
        assert (members["cuda-toolkit-13-0"], "cmake" in steps) == ("13.0.2-1", True)
        assert node.set("nccl")[0] == dict.fromkeys(("libnccl", "libnccl-devel"), "2.28.3-1+cuda13.0")
        assert set(node.set("cudnn")[0].values()) == {"9.14.0.64-1"}
        assert "podman" in node.set("container_toolkit", container_toolkit_install_docker=True)[1]
        assert "datacenter-gpu-manager-exporter" in node.set("dcgm", dcgm_exporter=True)[0]
        members, steps = node.set("rdma", ADAPTER, rdma_stack="doca")
        assert {name for name in steps if name.startswith(("mlnx-", "libibv", "iser", "srp"))} <= members.keys()
        assert versions.numbers(members["libibverbs"])[0] > 2000 and "mlnx-fw-updater" not in steps
        if bare.system == "rocky9":
            assert ".cuda12" in node.set("cudnn", cuda_versions=["12.9"], cudnn_version="8.9")[0]["libcudnn8"]

    inside(bare, check)


def test_a_runfile_or_an_archive_brings_tar_which_a_minimal_installation_lacks(bare):
    file = {"url": "/srv/file", "sha256": "0" * 64}
    from_files = [
        {"nvidia_driver_version": "580.178.04", "nvidia_driver_runfile": file},
        {"cuda_versions": [{"version": "13.0.2", **file}]},
        {"cudnn_version": "9.14.0.64", "cudnn_archive": file},
    ]

    def check(node):
        return ["tar" in node.set("nvidia_driver", **settings)[1] for settings in ({}, *from_files)]

    assert inside(bare, check) == [False, True, True, True]


def test_what_is_not_offered_is_refused_with_what_is(bare):
    def check(node):
        (refusal,) = node.blockers(nvidia_driver_version="580.82.07", **NO_LIBRARIES)
        assert (refusal["check"], "3:580.178.04-1.el" in refusal["found"]) == ("packages", True)
        if bare.system == "alma10":
            assert "stack.preset" in [item["check"] for item in node.blockers(gpufleet_stack="volta")]

    inside(bare, check)


def test_a_node_that_would_boot_its_rescue_entry_is_refused_for_that_alone(bare):
    rescue = "0-rescue-9c1803dbf118410698cc6c74b5f5100d"

    def check(node):
        facts = {"boot_candidates": [rescue], "kernels": {**node.facts.kernels, rescue: kernels.describe(rescue)}}
        return node.blockers(facts, **NO_LIBRARIES)

    (refusal,) = inside(bare, check)
    assert refusal["check"] == "driver.next_boot"
    assert f"--set-default /boot/vmlinuz-{SYSTEMS[bare.system].kernel.release}" in refusal["remedy"]


def test_a_kernel_whose_build_tree_is_in_the_vault_is_refused_until_the_vault_is_added(bare_node):
    system, old = SYSTEMS["rocky9"], SYSTEMS["rocky9"].withdrawn_kernel
    vault = {path.split("/")[3]: f"{bare_node.url}/{path}" for path in offer.repositories("rocky9") if "vault" in path}
    bare_node.sh(f"{DNF} --nogpgcheck --repofrompath=old,{vault['BaseOS']} install kernel-{old.release}")
    (refusal,) = inside(bare_node, lambda node: node.blockers(**NO_LIBRARIES), old)
    assert f"kernel-devel-{old.release}" in refusal["found"] and system.kernel.release in refusal["found"]
    for name, url in vault.items():
        bare_node.add(SimpleNamespace(name=f"vault-{name}", url=url, key="archive"))
    assert inside(bare_node, lambda node: node.blockers(**NO_LIBRARIES), old) == []


def test_a_stack_installed_by_hand_is_adopted_with_no_change_and_precompiled_modules_are_left_alone(bare_node):
    bare_node.add_vendors(module_hotfixes=1)
    at = "3:580.178.04"
    driver = f"nvidia-driver-cuda-{at} nvidia-modprobe-{at} nvidia-persistenced-{at} nvidia-fabricmanager-580.178.04"
    driver += " libnvidia-nscq-580.178.04"
    bare_node.sh(
        f"{DNF} install {driver} kmod-nvidia-latest-dkms-{at} python3-dnf-plugin-versionlock libnccl-2.28.3-1+cuda13.0"
    )

    def adopted(node):
        settings = traits.describe(node.facts)
        assert (settings["nvidia_driver_version"], "gpufleet_unmanaged" in settings) == ("580.178.04", False)
        assert text(node.blockers(**settings)) == ""
        assert node.set("nccl", **settings)[1] == {}
        assert [name for name in node.set("nvidia_driver", **settings)[1] if "nvidia" in name] == []

    inside(bare_node, adopted)
    (precompiled,) = (
        item
        for item in offer.repositories("rocky9")[offer.cuda_path(SYSTEMS["rocky9"])].packages
        if item.name.startswith("kmod-nvidia-580")
    )
    bare_node.sh(f"{DNF} --allowerasing install {precompiled.name}")

    def left_alone(node):
        found = node.blockers(nvidia_driver_version="580.178.04", **NO_LIBRARIES)
        assert [(item["check"], precompiled.name in item["found"]) for item in found] == [("existing", True)], text(
            found
        )
        assert text(node.blockers(**traits.describe(node.facts))) == ""

    inside(bare_node, left_alone)
