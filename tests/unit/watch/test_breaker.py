"""The breaker, and the schedulers' lists that it counts."""

import random
import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.gpufleet.cluster.plugins.module_utils._drain.model import OPTIONS, Request
from ansible_collections.gpufleet.cluster.plugins.module_utils._watch import breaker, gres
from ansible_collections.gpufleet.cluster.plugins.module_utils._watch.schedulers import Member, parse_nodes, parse_sinfo
from tests.unit.watch.node import Cluster


def close_all_at_once(names, reasons, seed):
    """Each question and each answer of each node comes in a random order among those of the others."""
    turn, chance = threading.Condition(), random.Random(seed)
    waiting, running, allowed = set(), set(names), []

    def choose():
        if running and waiting == running:
            allowed[:] = [chance.choice(sorted(waiting))]
            turn.notify_all()

    def in_turn(name, act):
        def wait_and_act(*arguments):
            with turn:
                waiting.add(name)
                choose()
                turn.wait_for(lambda: allowed == [name])
                allowed.clear()
                waiting.remove(name)
                return act(*arguments)

        return wait_and_act

    def work(name):
        scheduler = Cluster(name, reasons)
        for method in ("members", "close", "reopen"):
            setattr(scheduler, method, in_turn(name, getattr(scheduler, method)))
        breaker.close(scheduler, "gpu.xid", 50, takes_turns=False)
        with turn:
            running.remove(name)
            choose()

    threads = [threading.Thread(target=work, args=[name]) for name in names]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


@pytest.mark.parametrize("seed", range(30))
def test_in_no_order_do_more_stay_closed_than_the_share_and_the_next_passes_fill_it(seed):
    reasons = dict.fromkeys(f"n{number}" for number in range(8))
    close_all_at_once(list(reasons), reasons, seed)
    assert sum(map(bool, reasons.values())) <= 4
    for name in [name for name in reasons if not reasons[name]]:
        breaker.close(Cluster(name, reasons), "gpu.xid", 50, takes_turns=False)
    assert sum(map(bool, reasons.values())) == 4


@pytest.mark.parametrize(
    ("own", "percent", "allowed"), [("gpu0", 50, 4), ("gpu0", 1, 1), ("gpu0", 100, 8), ("cpu0", 50, 54)]
)
def test_the_share_is_of_the_nodes_with_gpus_where_the_scheduler_knows_them(own, percent, allowed):
    members = [
        Member(f"{kind}{n}", kind == "gpu", False) for kind, size in (("gpu", 8), ("cpu", 100)) for n in range(size)
    ]
    assert breaker.count(members, own, percent).allowed == allowed


def test_the_lists_count_each_node_once_and_only_the_watchs_own_drains():
    slurm = "a|gpu:8|gpufleet health: x|y\na|gpu:8|gpufleet health: x|y\nb|(null)|gpufleet: fans\nc|gpu:t4:1|none\n"
    nodes = (
        'a\ttrue\tgpufleet health: x\t{"nvidia.com/gpu":"8"}\nb\ttrue\t\t{"cpu":"8"}\n'
        'c\t\tgpufleet health: lifted by hand\t{"nvidia.com/mig-1g.10gb":"7"}\n'
    )
    assert parse_sinfo(slurm) == parse_nodes(nodes) == [("a", True, True), ("b", False, False), ("c", True, False)]


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("gpu:8", 8),
        ("gpu:a100:4(S:0,1),gpu:v100:2(S:1),shard:64", 6),
        ("gpu", 1),
        ("mps:400,gpumem:80G", 0),
        ("(null)", 0),
    ],
)
def test_gres_gives_its_gpus(text, count):
    assert gres.gpu_count(text) == count


def test_gres_of_mig_instances_is_not_compared():
    assert gres.compare("gpu:1g.10gb:7,gpu:h100:7", 8)["status"] == "skip"


@given(st.text(alphabet="gpu:|,()\t\n0²9S-"))
def test_no_listing_breaks_a_parser(text):
    assert all(isinstance(item.has_gpus, bool) for item in (*parse_sinfo(text), *parse_nodes(text)))


@pytest.mark.parametrize(("owner", "takes_over"), [("operator", True), ("upgrade", False)])
def test_only_resume_lifts_a_quarantine_and_it_lifts_nothing_else(owner, takes_over):
    def request(**given):
        return Request.from_params({name: option.get("default") for name, option in OPTIONS.items()} | given)

    ours, theirs = Request.quarantine("n1", 'gpu.xid: "a"\nb'), request(owner=owner)
    assert ours.reason == "gpufleet health: gpu.xid: 'a' b"
    assert (theirs.may_relabel(ours.reason), request(owner=owner, state="resumed").may_lift(ours.reason)) == (
        takes_over,
        False,
    )
    assert [Request.quarantine("n1").may_lift(reason) for reason in (ours.reason, theirs.reason)] == [True, False]
    assert not ours.may_relabel(theirs.reason)
