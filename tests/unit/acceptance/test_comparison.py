import copy
import random

import pytest

from ansible_collections.gpufleet.cluster.plugins.module_utils._core.findings import finding, measured
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._acceptance import reference
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._acceptance.model import no_baselines
from tests.unit.acceptance.loads import PRODUCTS, USUAL, compared, fleet, raised, result, slow_down, slow_pair
from tests.unit.report.generated import SLOTS

COMPUTE, HISTORY, PEERS = "acceptance.compute", "acceptance.history", "acceptance.peers"
CHECKSUM, COPY = "acceptance.checksum", "acceptance.gpu_copy"


def test_of_1024_nodes_only_the_five_gpus_that_have_lost_a_tenth_are_blamed():
    results = fleet(1024, has_pairs=False)
    slow = {"dgx0001": 0, "dgx0200": 3, "dgx0512": 7, "dgx0777": 1, "dgx1024": 4}
    for (host, index), before in zip(slow.items(), (1.04, 1.02, 1, 0.98, 0.96), strict=True):
        results[host]["gpus"][index]["figures"].update({name: USUAL[name] * before * 0.9 for name in PRODUCTS})
    found = compared(results)
    assert raised(found, "fail", "unknown", "warn") == {(host, COMPUTE, index) for host, index in slow.items()}
    assert raised(found, "fail") == raised(found, "fail", "unknown", "warn")
    assert {host for host, own in found.items() if own.needs_retest} == set(slow)


@pytest.mark.parametrize("nodes", [1, 2, 3, 5, 9, 16, 40, 100, 1024])
@pytest.mark.parametrize("per_node", [False, True], ids=["each GPU apart", "a node's GPUs alike"])
def test_no_healthy_gpu_fails_in_a_fleet_of_any_size(nodes, per_node):
    rng = random.Random(nodes)
    for _fleet in range(max(4, 3000 // nodes)):
        values = [(str(node), rng.uniform(96, 104)) for node in range(nodes) for _gpu in range(1 if per_node else 8)]
        assert min(value for _host, value in values) >= reference.of(values, 0.04).fail_below


def test_in_a_small_fleet_a_gpu_that_could_be_healthy_only_warns():
    results = fleet(4, spread=0)
    slow_down(results["dgx01"], 2, 0.93)
    slow_down(results["dgx02"], 5, 0.9)
    found = compared(results)
    assert (raised(found, "warn"), raised(found)) == ({("dgx01", COMPUTE, 2)}, {("dgx02", COMPUTE, 5)})


@pytest.mark.parametrize("nodes", [2, 16])
def test_a_node_that_is_slow_as_a_whole_is_blamed_and_no_other(nodes):
    results = fleet(nodes, spread=0.01)
    for index in range(8):
        slow_down(results["dgx02"], index)
    assert raised(compared(results), "fail", "warn") == {("dgx02", COMPUTE, index) for index in range(8)}


@pytest.mark.parametrize(("nodes", "spread"), [(128, 0.04), (4, 0.01), (1, 0)])
def test_half_of_the_gpus_being_slow_does_not_excuse_them(nodes, spread):
    results = fleet(nodes, spread=spread, has_pairs=False)
    for own in results.values():
        for index in range(4):
            slow_down(own, index)
    assert raised(compared(results), "fail") == {(host, COMPUTE, gpu) for host in results for gpu in range(4)}


def test_one_gpu_that_is_unusually_fast_blames_no_other():
    results = fleet(1, spread=0, gpus=4)
    slow_down(results["dgx01"], 0, 1.15)
    assert raised(compared(results)) == set()


@pytest.mark.parametrize(("faster", "slower", "is_blamed"), [(1.04, 0.96, False), (1, 0.9, True)])
def test_of_two_gpus_the_slower_is_blamed_only_beyond_the_healthy_spread(faster, slower, is_blamed):
    results = fleet(1, spread=0, gpus=2)
    slow_down(results["dgx01"], 0, faster)
    slow_down(results["dgx01"], 1, slower)
    assert raised(compared(results)) == ({("dgx01", COMPUTE, 1)} if is_blamed else set())


@pytest.mark.parametrize(("retest", "status"), [(result("dgx02"), "warn"), ({}, "unknown")], ids=["fast", "no answer"])
def test_without_a_slow_retest_a_slow_gpu_neither_fails_nor_passes(retest, status):
    results = fleet(3, spread=0)
    slow_down(results["dgx02"], 6)
    found = compared(results, {"dgx02": retest})
    assert raised(found, status) == raised(found, "fail", "unknown", "warn") == {("dgx02", COMPUTE, 6)}


def test_each_kind_of_figure_has_its_check_and_host_copies_may_vary_more():
    results = fleet(3, spread=0)
    slow_down(results["dgx01"], 0, 0.9, ["memory_gbytes_per_s"])
    slow_down(results["dgx02"], 1, 0.5, ["device_to_host_gbytes_per_s"])
    slow_down(results["dgx03"], 2, 0.7, ["host_to_device_gbytes_per_s"])
    expected = {("dgx01", "acceptance.memory", 0), ("dgx02", "acceptance.host_copy", 1)}
    assert raised(compared(results), "fail", "warn") == expected


def test_a_slow_pair_is_named_and_so_is_the_gpu_that_is_slow_with_all_others():
    results = fleet(3)
    slow_pair(results["dgx01"], 2, 5)
    for other in range(7):
        slow_pair(results["dgx03"], 7, other)
    assert raised(compared(results)) == {("dgx01", COPY, 2, 5), ("dgx03", COPY, 7)}


def test_pairs_compare_only_with_those_of_the_same_link():
    results = fleet(2)
    for pair in (pair for own in results.values() for pair in own["pairs"] if SLOTS[7] in pair.values()):
        pair.update(link="SYS", gbytes_per_s=pair["gbytes_per_s"] / 10)
    assert raised(compared(results), "fail", "warn") == set()


@pytest.mark.parametrize("unlike", [{"power_limit_w": 400.0}, {"libraries": {"cublas": "12.8.4"}}])
def test_a_gpu_under_other_conditions_is_not_blamed_and_not_overlooked(unlike):
    results = fleet(3, spread=0)
    results["dgx02"]["gpus"][4].update(unlike)
    slow_down(results["dgx02"], 4, 0.85)
    found = compared(results)
    assert (raised(found), raised(found, "warn")) == (set(), {("dgx02", PEERS), ("dgx02", PEERS, 4)})


def test_with_no_peer_it_says_so_and_the_profile_only_warns():
    results = fleet(1, spread=0, gpus=1)
    assert raised(compared(results), "warn") == {("dgx01", PEERS)}
    slow_down(results["dgx01"], 0, 0.5)
    found = compared(results)
    assert (raised(found), raised(found, "warn")) == (set(), {("dgx01", PEERS), ("dgx01", "acceptance.profile", 0)})


def test_the_profile_has_no_say_where_there_are_peers():
    results = {host: result(host, lambda: 0.5) for host in ("a", "b")}
    assert raised(compared(results), "fail", "warn") == set()


def test_a_node_that_is_tested_alone_is_compared_with_the_stored_results_of_the_same_duration():
    baselines, new = no_baselines(), {"spare": result("spare", lambda: 0.9, has_pairs=False)}
    compared(fleet(3), baselines=baselines)
    assert raised(compared(new, baselines=copy.deepcopy(baselines), duration_s=1700)) == set()
    assert ("spare", COMPUTE, 0) in raised(compared(new, baselines=baselines))


def test_a_gpu_is_held_to_its_own_result_wherever_it_is_and_a_slow_one_never_replaces_that():
    baselines = no_baselines()
    compared({"a": result("a", gpus=1)}, baselines=baselines)
    moved = {"b": result("a", gpus=1)}
    slow_down(moved["b"], 0)
    for _again in range(2):
        assert raised(compared(moved, baselines=baselines)) == {("b", HISTORY, 0)}
    (stored,) = (devices for group, devices in baselines["figures"].items() if group.startswith("bf16"))
    assert [item["last"] for item in stored.values()] == [USUAL["bf16_tflops"]]


def test_a_gpu_cannot_lose_its_speed_in_small_steps():
    baselines, failed = no_baselines(), []
    for factor in (1, 0.97, 0.94, 0.91):
        own = result("a", gpus=1)
        slow_down(own, 0, factor)
        failed.append(raised(compared({"a": own}, baselines=baselines)))
    assert failed == [set(), set(), set(), {("a", HISTORY, 0)}]


def test_a_whole_fleet_that_has_become_slow_is_found():
    baselines, results = no_baselines(), fleet(2, gpus=2)
    compared(results, baselines=baselines)
    for own in results.values():
        for index in range(2):
            slow_down(own, index)
    assert {item[::2] for item in raised(compared(results, baselines=baselines))} == {
        (host, index) for host in results for index in range(2)
    }


def test_a_gpu_that_the_load_has_blamed_is_not_blamed_again_and_its_node_leaves_no_baseline():
    baselines, results = no_baselines(), fleet(2, spread=0)
    slow_down(results["dgx01"], 3, 0.5)
    results["dgx01"]["findings"] = [measured(finding("stress.thermal", "fail", "GPU 3"), {}, [SLOTS[3]])]
    assert raised(compared(results, baselines=baselines)) == set()
    assert {item["host"] for group in baselines["figures"].values() for item in group.values()} == {"dgx02"}


def miscomputing(own):
    for gpu in own["gpus"]:
        gpu["checksums"]["bf16"] = "bad"
    return own


@pytest.mark.parametrize(
    ("nodes", "retests", "status", "hosts"),
    [
        (3, {}, "fail", ["dgx02"]),
        (3, {"dgx02": result("dgx02", gpus=1)}, "fail", ["dgx02"]),
        (3, {"dgx02": {}}, "unknown", ["dgx02"]),
        (2, {}, "unknown", ["dgx01", "dgx02"]),
    ],
    ids=["outvoted twice", "unsteady", "no retest", "no majority"],
)
def test_checksums_must_agree_across_nodes(nodes, retests, status, hosts):
    results, baselines = fleet(nodes, spread=0, gpus=1), no_baselines()
    miscomputing(results["dgx02"])
    found = compared(results, retests, baselines)
    assert raised(found) == raised(found, status) == {(host, CHECKSUM, 0) for host in hosts}
    assert "bad" not in {checksum for group in baselines["checksums"].values() for checksum in group.values()}


def test_stored_checksums_have_a_vote_and_other_libraries_have_none():
    baselines, new = no_baselines(), {"spare": miscomputing(result("spare", gpus=1))}
    compared(fleet(2, spread=0, gpus=1), baselines=baselines)
    assert raised(compared(new, baselines=baselines)) == {("spare", CHECKSUM, 0)}
    new["spare"]["gpus"][0]["checksum_group"] = "H100, another cuBLAS"
    assert raised(compared(new, baselines=baselines)) == set()
