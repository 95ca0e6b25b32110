"""From settings and a node to its RDMA stack."""

import re
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.gpufleet.cluster.plugins.module_utils._packages.resolver import resolve
from ansible_collections.gpufleet.cluster.plugins.module_utils._platform.debian.index import AptIndex
from ansible_collections.gpufleet.cluster.plugins.module_utils._platform.model import Package, Request
from ansible_collections.gpufleet.cluster.plugins.module_utils._probes.secure_boot import SecureBoot
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._settings import loader
from tests.unit.nodes import DEBIAN, DGX_OS, RTX5090, UBUNTU, V100, bare, converged, gpus, planned, text, with_status

ADAPTERS = ["0000:18:00.0"]
VENDOR = "https://linux.mellanox.com/public/repo"
SIGNED = {"nvidia_driver_source": "ubuntu", "nvidia_driver_signed_modules": True}


def plan(node=None, **typed):
    return planned(replace(node or bare(), rdma_adapters=ADAPTERS), **typed)


def repository(result):
    return next(item for item in result["sources"]["repositories"] if item["name"] == "rdma")


def names(result):
    return {item["name"] for item in result["sets"]["rdma"]["packages"]}


@pytest.mark.parametrize("groups", [["gpu_nodes"], ["subnet_managers"], ["nfs_servers"]])
def test_a_host_with_an_adapter_gets_the_inbox_stack_and_its_tools(groups):
    result = plan(groups=groups)
    assert {"rdma-core", "ibverbs-providers", "infiniband-diags", "perftest"} <= names(result)
    assert result["sets"]["rdma"]["rules"]["origin"] == "Ubuntu"
    assert result["rdma"]["gpudirect"] == ("auto" if groups == ["gpu_nodes"] else "none")


def test_a_host_with_no_adapter_is_not_even_called_unless_a_stack_is_named():
    assert not planned(bare())["rdma"]["has_work"]
    assert "rdma" in planned(bare(), rdma_stack="inbox")["sets"]


@pytest.mark.parametrize(
    "packages",
    [{"mlnx-ofed-kernel-modules": "5.8"}, {"rdma-core": "2410mlnx54-1.2410068"}, {"libibverbs1": "2510.0.11-1"}],
)
def test_an_ofed_that_the_site_installed_is_left_alone_and_missing_tools_may_not_move_it(packages):
    result = plan(bare(packages=packages))
    assert (result["rdma"]["kind"], "rdma" in result["sets"]) == ("site", False)
    rules = result["sets"]["rdma_tools"]["rules"]
    assert "perftest" in rules["requires"]
    assert all(any(re.fullmatch(pattern, name) for pattern in rules["forbidden"]) for name in packages)


def test_factory_dgx_os_keeps_its_stack_whatever_is_asked_and_says_so():
    result = plan(converged(os=DGX_OS), rdma_stack="doca")
    assert "rdma" not in result["sets"]
    assert "gpufleet_manage_dgx_os" in text(with_status(result["findings"], "warn"))


def test_managed_dgx_os_takes_doca_from_its_own_sources():
    result = plan(converged(os=DGX_OS), rdma_stack="doca", rdma_version="3.1.0-091513", gpufleet_manage_dgx_os=True)
    assert result["sources"] == {}
    assert result["sets"]["rdma"]["packages"][0]["version"] == "3.1.0-091513"


def test_a_stack_that_left_the_inventory_stays_held_with_a_warning_and_its_settings_are_taken_back():
    result = plan(bare(pinned_sets=["rdma"]), rdma_stack=False)
    assert "still pinned and held" in text(result["findings"])
    assert result["rdma"]["has_work"]
    assert "memlock_services" not in result["options"]["rdma_stack"]


@pytest.mark.parametrize(
    ("stack", "system", "path"),
    [
        ("DOCA-OFED", UBUNTU, "doca/3.2.3/ubuntu24.04/x86_64"),
        ("doca", replace(UBUNTU, architecture="aarch64"), "doca/3.2.3/ubuntu24.04/arm64-sbsa"),
        ("MLNX_OFED", UBUNTU, "mlnx_ofed/24.10-5.1.6.1/ubuntu24.04/amd64"),
        ("mofed", DEBIAN, "mlnx_ofed/24.10-5.1.6.1/debian12.1/amd64"),
    ],
)
def test_an_ofed_comes_from_its_releases_own_folder_at_the_vendor_or_the_mirror(stack, system, path):
    assert repository(plan(bare(os=system), rdma_stack=stack))["url"] == f"{VENDOR}/{path}"
    result = plan(bare(os=system), rdma_stack=stack, gpufleet_mirror="http://mirror.test/")
    entry = repository(result)
    assert entry["url"] == result["sets"]["rdma"]["rules"]["origin"] == f"http://mirror.test/{path}"
    assert all(url.startswith("http://mirror.test/") for url in entry["key_urls"])
    assert entry["replaces"] == [f"{VENDOR}/{path}"]


@pytest.mark.parametrize("stack", ["doca", "mlnx_ofed"])
def test_an_ofed_brings_the_kernel_headers_and_may_never_bring_the_firmware_updater(stack):
    result = plan(rdma_stack=stack)
    rules = result["sets"]["rdma"]["rules"]
    assert "linux-headers-6.8.0-50-generic" in rules["requires"]
    assert any(re.fullmatch(pattern, "mlnx-fw-updater") for pattern in rules["forbidden"])
    assert not {"mlnx-ofed-all", "mlnx-ofed-basic"} & names(result)


def test_the_resolver_takes_a_repositorys_builds_over_installed_ones_that_nobody_offers():
    def listing(**packages):
        return "\n".join(f"Package: {name}\nVersion: {at}\nArchitecture: all\n" for name, at in packages.items())

    index = AptIndex("amd64")
    index.add_list(listing(core="1.0", verbs="1.0", tools="0.9", unused="1.0"), "", "https://vendor.test/1.0/")
    index.add_list(listing(core="2.0"), "", "https://vendor.test/2.0/")
    index.add_installed([Package(name, "50.0") for name in ("core", "verbs", "tools")], may_stay=False)
    rules = {"origin": "http://vendor.test/1.0", "offered_only": True, "related": ["tools", "unused"]}
    members = resolve(Request.from_params({"name": "rdma", "packages": ["core", "verbs"], "rules": rules}), index)
    assert {name: item.version for name, item in members.items()} == {"core": "1.0", "verbs": "1.0", "tools": "0.9"}


@pytest.mark.parametrize(
    ("node", "typed", "words"),
    [
        (bare(), {"rdma_stack": "ofed"}, "one of auto, inbox, doca"),
        (bare(), {"rdma_version": "3.2.3"}, "Set rdma_stack too"),
        (bare(), {"rdma_stack": "doca", "rdma_version": "latest"}, "moves"),
        (bare(), {"rdma_stack": "doca", "rdma_version": "3.2"}, "a whole release of DOCA"),
        (bare(), {"rdma_stack": "mlnx_ofed", "rdma_version": "3.2.3"}, "a whole release of MLNX_OFED"),
        (bare(os=replace(UBUNTU, version="26.04")), {"rdma_stack": "mlnx_ofed"}, "Use doca or inbox"),
        (bare(), {"rdma_stack": "mlnx_ofed", "repositories_manage": False}, "repositories_rdma_url"),
        (bare(), {"rdma_ofed_packages": "mft mlnx-fw-updater"}, "flashes the adapters"),
        (bare(), {"rdma_gpudirect": "nvidia-peermem"}, "an OFED, which nvidia-peermem needs"),
        (bare(), {"rdma_gpudirect": "peermem", "rdma_stack": "doca", **SIGNED}, "prebuilt modules"),
        (bare(), {"rdma_gpudirect": "DMA-BUF", "nvidia_driver_kernel_modules": "proprietary"}, "open kernel modules"),
        (bare(secure_boot=SecureBoot(enabled=True, enrolled=False)), {"rdma_stack": "doca", **SIGNED}, "Secure Boot"),
        (bare(), {"rdma_memlock_services": ["../ssh"]}, "cannot name a service"),
        (bare(), {"rdma_stack": "none", "rdma_ipoib": {"ib0": "10.0.0.1/8"}}, "rdma_stack: none"),
        (bare(), {"rdma_ipoib": {"ib0": "10.0.0.1"}}, "prefix length"),
        (bare(), {"rdma_ipoib": {"ib0": "10.0.0.0/8"}}, "names a network"),
        (bare(), {"rdma_ipoib": {"ib0": "10.0.0.1/8", "ib1": "10.0.0.1/16"}}, "10.0.0.1 twice"),
        (bare(), {"rdma_ipoib": {"ib0; reboot": "10.0.0.1/8"}}, "neither an interface"),
        (bare(), {"rdma_ipoib": {"ib0": {"mtu": 65520}}}, "datagram mode"),
    ],
)
def test_what_cannot_work_is_a_blocker(node, typed, words):
    assert words in text(with_status(plan(node, **typed)["findings"], "fail"))


@pytest.mark.parametrize(
    ("node", "typed", "mode", "loads"),
    [
        (bare(), {}, "auto", False),
        (bare(), {"rdma_stack": "doca"}, "auto", True),
        (bare(), {"rdma_stack": "doca", "rdma_gpudirect": "dmabuf"}, "dmabuf", False),
        (bare(), {"rdma_stack": "doca", **SIGNED}, "auto", False),
        (bare(gpus=gpus(RTX5090), nvswitches=0), {"rdma_stack": "doca"}, "none", False),
        (bare(gpus=gpus(V100), packages={"doca-ofed": "3.2.1"}), {"gpufleet_stack": "volta"}, "auto", True),
        (converged(os=DGX_OS, packages={"doca-ofed": "3.2.1"}), {}, "auto", False),
    ],
)
def test_peer_memory_is_loaded_where_there_is_an_ofed_and_a_driver_of_ours_to_build(node, typed, mode, loads):
    arguments = plan(node, **typed)["rdma"]
    assert (arguments["gpudirect"], arguments["loads_peermem"]) == (mode, loads)


def test_ipoib_takes_each_way_of_writing_it():
    typed = {"18:00.0": "10.0.0.1/255.255.0.0, FD00::1/64", "ib1": {"address": "10.1.0.1/16", "mtu": "2044"}}
    assert plan(rdma_ipoib=typed, rdma_ipoib_mtu="4092")["rdma"]["ipoib"] == [
        {"interface": "0000:18:00.0", "addresses": ["10.0.0.1/16", "fd00::1/64"], "mtu": 4092},
        {"interface": "ib1", "addresses": ["10.1.0.1/16"], "mtu": 2044},
    ]


WORDS = st.text(" ;$'%./:ib01fe\n", max_size=14) | st.sampled_from(["ib0", "18:00.0", "10.0.0.1/8", "fe80::1%a;b/64"])


@given(st.dictionaries(WORDS, WORDS | st.lists(WORDS) | st.none(), max_size=2))
def test_only_names_and_numbers_reach_the_boot_script(typed):
    settings, problems = loader.load({"rdma_ipoib": typed})
    for item in [] if problems else settings["rdma_ipoib"]:
        assert all(re.fullmatch(r"[\w.:/-]+", word) for word in (item["interface"], *item["addresses"]))
