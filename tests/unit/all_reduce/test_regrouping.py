"""The search on simulated fleets. A world is a function from a group to its symptom, or None."""

import functools
import itertools
import random
from collections import Counter

import pytest

from ansible_collections.gpufleet.cluster.plugins.plugin_utils._fabric.regrouping import Search
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._fabric.trials import Trial

SYMPTOMS = ("slow", "wrong", "hang")
MIXES = list(itertools.product(SYMPTOMS, repeat=2))


def play(count, world, seed=0, leaves=None, floor=None, slowed=0.8):
    """The guilty, the suspects with their doubts, and the rounds. `leaves` has the round from which a node is gone."""
    rng, search, rounds = random.Random(seed), Search([str(node) for node in range(count)], floor), []
    for number, groups in enumerate(search.rounds()):
        members = [node for group in groups for node in group]
        assert len(members) == len(set(members))
        assert search.trials.left.isdisjoint(members)
        assert number < 80
        trials = []
        for group in groups:
            nodes = {int(node) for node in group}
            symptom = world(nodes)
            gone = tuple(str(node) for node, start in (leaves or {}).items() if node in nodes and number >= start)
            outcome = "void" if gone else "ok" if symptom in (None, "slow") else symptom
            bus = 400 * rng.uniform(0.96, 1.04) * (slowed if symptom else 1) if outcome == "ok" else None
            trials.append(Trial(group, outcome, bus, leaving=gone, round=number))
        search.trials.add(trials)
        rounds.append(groups)
    verdicts = {int(node): verdict.doubt for node, verdict in search.verdicts().items()}
    suspects = {node: doubt for node, doubt in verdicts.items() if doubt}
    return set(verdicts) - set(suspects), suspects, rounds


def bad(faults, from_size=2):
    def world(nodes):
        shown = [faults[node] for node in nodes.intersection(faults) if len(nodes) >= from_size]
        return min(shown, key=("hang", "wrong", "slow").index, default=None)

    return world


def test_a_healthy_team_runs_alone_in_pairs_and_together():
    guilty, suspects, rounds = play(64, bad({}))
    assert (guilty, suspects) == (set(), {})
    assert [Counter(map(len, groups)) for groups in rounds] == [{1: 64}, {2: 32}, {64: 1}]
    assert [len(play(count, bad({}))[2]) for count in (1, 2, 3, 4, 5)] == [1, 2, 5, 3, 4]


def two_among_64(placements, mixes):
    for seed, (places, mix) in enumerate(zip(placements, mixes, strict=False)):
        guilty, suspects, rounds = play(64, bad(dict(zip(places, mix, strict=True)), 2 - seed % 5 // 4), seed)
        assert (guilty, suspects) == (set(places), {}), (places, mix)
        assert len(rounds) <= 12
        assert len(rounds[-1][0]) == 62


@pytest.mark.parametrize("mix", MIXES)
def test_two_bad_nodes_among_64_are_named_in_12_rounds(mix):
    """tests/slow/test_all_reduce_placements.py has every placement."""
    edges = [(0, 1), (1, 2), (0, 2), (0, 3), (1, 4), (0, 63), (62, 63), (31, 32)]
    rng = random.Random(str(mix))
    two_among_64([*edges, *(rng.sample(range(64), 2) for _case in range(6))], itertools.repeat(mix))


def test_among_1024_noisy_nodes_none_is_blamed_but_the_five_bad_ones():
    assert play(1024, bad({}))[:2] == (set(), {})
    faults = dict(zip(random.Random(1).sample(range(1024), 5), itertools.cycle(SYMPTOMS), strict=False))
    guilty, suspects, rounds = play(1024, bad(faults))
    assert (guilty, suspects) == (set(faults), {})
    assert len(rounds) <= 12


@pytest.mark.parametrize("symptom", SYMPTOMS)
@pytest.mark.parametrize("count", [3, 4, 5, 7, 9])
def test_one_bad_node_is_named_at_every_place_of_a_small_or_odd_team(count, symptom):
    for node in range(count):
        assert play(count, bad({node: symptom}), node)[:2] == ({node}, {})


@pytest.mark.parametrize("symptom", ["wrong", "hang"])
def test_of_two_nodes_neither_is_blamed_unless_it_fails_alone(symptom):
    assert play(2, bad({1: symptom}))[:2] == (set(), {0: "too_few", 1: "too_few"})
    assert play(2, bad({1: symptom}, from_size=1))[:2] == ({1}, {})


def test_where_every_pair_fails_all_are_suspects_after_few_rounds():
    guilty, suspects, rounds = play(64, lambda nodes: "hang" if len(nodes) > 1 else None)
    assert (guilty, set(suspects)) == (set(), set(range(64)))
    assert len(rounds) <= 12


@pytest.mark.parametrize("pair", [{4, 5}, {5, 6}, {2, 11}])
def test_a_fault_of_a_pair_blames_neither(pair):
    guilty, suspects, _rounds = play(16, lambda nodes: "hang" if pair <= nodes else None)
    assert not guilty
    assert pair <= set(suspects)
    assert pair == {2, 11} or suspects == dict.fromkeys(pair, "pair")


@pytest.mark.parametrize("symptom", SYMPTOMS)
def test_a_switch_that_cuts_the_team_blames_no_node_wherever_its_nodes_are(symptom):
    def cut(behind, nodes):
        return symptom if nodes & behind and nodes - behind else None

    rng = random.Random(symptom)
    for seed in range(60):
        count = rng.choice([4, 5, 8, 16, 33])
        size = rng.randint(2, count // 2)
        behind = set(rng.sample(range(count), size) if seed % 2 else range(seed % 3, seed % 3 + size))
        guilty, suspects, _rounds = play(count, functools.partial(cut, behind), seed)
        assert not guilty, (count, behind)
        assert symptom == "slow" or behind <= set(suspects) or set(range(count)) - behind <= set(suspects)


def test_neighbours_that_all_fail_may_share_a_switch():
    assert play(32, bad(dict.fromkeys(range(8, 16), "hang")))[:2] == (set(), dict.fromkeys(range(8, 16), "switch"))


def test_a_fault_that_comes_and_goes_blames_no_innocent_node_and_is_never_ok():
    def world(rng, shown, nodes):
        if 5 in nodes and len(nodes) > 1 and rng.random() < 0.5:
            shown.append(nodes)
            return "wrong"
        return None

    for seed in range(100):
        shown = []
        guilty, suspects, _rounds = play(12, functools.partial(world, random.Random(seed), shown), seed)
        assert guilty <= {5}
        assert (5 in {*guilty, *suspects}) == bool(shown)


@pytest.mark.parametrize("chance", [0.05, 0.2, 0.5])
def test_a_fabric_that_fails_at_random_blames_no_node(chance):
    for seed in range(12):
        rng = random.Random(seed)
        assert not play(64, lambda nodes, rng=rng: "hang" if len(nodes) > 1 and rng.random() < chance else None)[0]


def test_a_fabric_that_breaks_during_the_retests_blames_no_node():
    sizes = []

    def world(nodes):
        sizes.append(len(nodes))
        return "hang" if len(nodes) > 1 and (0 in nodes or sizes.count(2) > 2) else None

    guilty, suspects, _rounds = play(4, world)
    assert (guilty, set(suspects)) == (set(), {0, 1, 2, 3})


@pytest.mark.parametrize(("count", "from_size"), [(16, 3), (64, 4), (100, 8), (1024, 16)])
def test_a_node_that_fails_only_in_larger_groups_is_found_by_bisection(count, from_size):
    node = count // 3
    guilty, suspects, rounds = play(count, bad({node: "hang"}, from_size))
    assert (guilty, suspects) == ({node}, {})
    assert len(rounds) <= count.bit_length() + 10


def test_a_team_below_the_floor_is_split_so_that_its_halves_are_peers():
    assert play(16, bad({9: "slow"}, 4))[:2] == (set(), {})
    assert play(16, bad({9: "slow"}, 4), floor=360)[:2] == ({9}, {})


@pytest.mark.parametrize("start", range(5))
@pytest.mark.parametrize("gone", [2, 3, 4, 7])
def test_a_node_that_becomes_unreachable_gets_no_other_blamed(gone, start):
    assert play(8, bad({}), leaves={gone: start})[:2] == (set(), {})
    guilty, suspects, _rounds = play(8, bad({3: "hang"}), leaves={gone: start})
    assert {3} - {gone} <= guilty <= {3}
    assert gone == 3 or not suspects


def test_a_node_that_is_slow_once_is_retested_and_not_blamed():
    first = iter(["slow"])
    assert play(8, lambda nodes: next(first, None) if nodes == {2} else None)[:2] == (set(), {2: "intermittent"})
