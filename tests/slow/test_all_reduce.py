"""all_reduce.yml through the lab's libnccl on four nodes. The ranks really meet; the figures are simulated."""

import json
import time

import pytest

from tests.scenarios import faults

pytestmark = pytest.mark.part(name="all-reduce")

NODES = ("dgx01", "dgx02", "dgx03", "dgx04")
PLAY = {"playbook": "playbooks/all_reduce.yml"}
RANKS = "pgrep -f 'AnsiballZ_all_reduce_rank[s]' || cat /run/gpufleet/all-reduce/*.json 2>/dev/null || true"


@pytest.fixture(scope="module", autouse=True)
def nodes(site):
    site.converged(*NODES)


@pytest.fixture
def fault(lab, site):
    broken = []

    def add(node, name):
        broken.append(node)
        lab.fault(node, name)

    yield add
    for node in broken:
        lab.fault(node, "clear")
    (site.folder / "report/report.json").unlink(missing_ok=True)


def left_behind(lab):
    return {node: found for node in NODES if (found := lab.sh(node, RANKS))}


def outcome(site):
    """Each node's standing, and the kinds of its failed all-reduces."""
    return {
        name: (
            node["standing"],
            *(item["kind"] for item in node["findings"] if item["status"] in ("fail", "unknown") and "kind" in item),
        )
        for name, node in site.report().items()
    }


def but(**others):
    return dict.fromkeys(NODES, ("ok",)) | others


def test_healthy_nodes_pass_in_three_rounds_with_one_fork_and_no_other_tool(lab, site):
    run = site.run("--forks=1", "--tags=nccl_test", **PLAY)
    assert outcome(site) == but()
    assert run.output.count("Start the first node of each group") == 3
    figures = json.loads((site.folder / "report/report.json").read_text())["bandwidth"]["all_reduces"]["dgx04"]
    assert sorted((item["ranks"], item["bus_gbytes_per_s"]) for item in figures.values()) == [
        (8, 480),
        (16, 470),
        (32, 380),
    ]
    assert left_behind(lab) == {}


def test_the_node_that_hangs_is_named_and_no_other(lab, site, fault):
    fault("dgx03", "nccl-hang")
    site.run(status=2, nccl_test_round_timeout=12, **PLAY)
    assert outcome(site) == but(dgx03=("failed", "hang"))
    assert faults.mismatches(site.report()["dgx03"], ["nccl-hang"]) == []
    assert left_behind(lab) == {}


@pytest.mark.parametrize(("name", "kind"), [("nccl-slow", "slow"), ("nccl-wrong-sum", "wrong")])
def test_a_slow_or_wrong_node_is_named_beside_one_that_has_fallen_back_to_sockets(site, fault, name, kind):
    fault("dgx01", name)
    fault("dgx04", "nccl-no-verbs")
    site.run(status=2, **PLAY)
    assert outcome(site) == but(dgx01=("failed", kind), dgx04=("failed", "sockets"))
    assert faults.mismatches(site.report()["dgx01"], [name]) == []
    assert faults.mismatches(site.report()["dgx04"], ["nccl-no-verbs"]) == []


def test_a_node_that_goes_down_between_rounds_gets_no_other_blamed(lab, site, fault):
    with site.started(nccl_test_round_timeout=20, **PLAY) as running:
        running.until("round 2")
        fault("dgx02", "unreachable")
        running.finish(status=2)
    assert outcome(site) == but(dgx02=("unreachable",))


def test_a_cancelled_run_ends_the_ranks_that_hang(lab, site, fault):
    fault("dgx03", "nccl-hang")
    with site.started("--limit=dgx03,dgx04", **PLAY) as running:
        running.until("round 2")
        running.until("Wait for the sums")
        time.sleep(6)
        assert set(left_behind(lab)) == {"dgx03", "dgx04"}
    time.sleep(3)
    assert left_behind(lab) == {}
