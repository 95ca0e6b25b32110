"""What the all-reduces in pairs say about a team, and which pairs must still be run. No I/O.

An island is a set of nodes that passing pairs connect. A healthy team is one island. A faulty node is an island by
itself, since it passes with nobody, while the nodes behind a faulty switch still pass with each other.
"""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Sequence

from .trials import Group, Trial, Trials

#: How often an island must fail with the largest, if no other pair has failed.
_LEAST_FAILURES = 3
#: Where pairs fail at random, the accepted chance that any innocent node fails often enough to be named.
_RISK = 0.001
#: With how many other lone nodes a lone node is tried, in case they share a switch. All would take too many rounds.
_LONE_PARTNERS = 5
#: How many pairs of sound nodes must have run before a node is named, and how many are added to one round.
_LEAST_CONTROLS, _MOST_CONTROLS = 6, 32


class Islands:
    def __init__(self, nodes: Sequence[str], trials: Trials) -> None:
        """What a node has shown still counts after it has left."""
        self._trials = trials
        known = set(nodes)
        pairs = [trial for trial in trials.all if len(trial.nodes) == 2 and known.issuperset(trial.nodes)]
        #: The largest first.
        self.all = _connected(nodes, [trial.nodes for trial in pairs if not trials.symptom(trial)])
        self.main = self.all[0] if self.all else ()
        place = {node: number for number, island in enumerate(self.all) for node in island}
        self._failed: dict[tuple[int, int], list[Trial]] = defaultdict(list)
        self._lone_partners: dict[int, set[int]] = defaultdict(set)
        self._failures_of: Counter[str] = Counter()
        for trial in filter(trials.symptom, pairs):
            first, second = sorted(place[node] for node in trial.nodes)
            self._failed[first, second].append(trial)
            self._failures_of.update(trial.nodes)
            if len(self.all[first]) == 1:
                self._lone_partners[first].add(second)
                self._lone_partners[second].add(first)
        sound = [trial for trial in pairs if all(len(self.all[place[node]]) > 1 for node in trial.nodes)]
        within = [trial for trial in sound if place[trial.nodes[0]] == place[trial.nodes[1]]]
        self._controls = len(within)
        self._needed = _needed_failures(len(list(filter(trials.symptom, within))), len(within), len(nodes))

    def next_pairs(self) -> list[Group]:
        """Disjoint pairs, each of which may join two islands or repeats a failure within one."""
        pairs: list[Group] = []
        busy = set(self._trials.left)

        def pair(first: Sequence[str], second: Sequence[str]) -> None:
            free, partners = ([node for node in nodes if node not in busy] for nodes in (first, second))
            if free and partners:
                node = min(free, key=self._failures_of.__getitem__)
                partner = min(partners, key=lambda to: (len(self._trials.of((node, to))), self._failures_of[to]))
                pairs.append((node, partner))
                busy.update(pairs[-1])

        if len(self.main) > 1:
            for number, island in enumerate(self.all[1:], 1):
                if not self._is_cut_off(number):
                    pair(island, self.main)
        for number, island in enumerate(self.all):
            for other in range(number + 1, len(self.all)):
                if busy.issuperset(island) or len(self._lone_partners[number]) >= _LONE_PARTNERS:
                    break
                if not self._failed.get((number, other)) and len(self._lone_partners[other]) < _LONE_PARTNERS:
                    pair(self.all[other], island)
        for trial in self._failed[0, 0]:
            if len(self._trials.of(trial.nodes)) == 1:
                pair(trial.nodes[:1], trial.nodes[1:])
        if pairs or (self._failures_of and self._controls < _LEAST_CONTROLS):
            # These show how often sound nodes fail.
            controls = [node for node in self.main if node not in busy][: 2 * _MOST_CONTROLS]
            pairs += zip(controls[::2], controls[1::2], strict=False)
        return pairs

    def accused(self) -> list[str]:
        """The lone nodes that have failed often enough with the largest island, and with every other of several."""
        larger = [number for number, island in enumerate(self.all) if len(island) > 1]
        return [
            island[0]
            for number, island in enumerate(self.all)
            if self._controls >= _LEAST_CONTROLS
            and len(island) == 1
            and self._is_cut_off(number)
            and all(self._failed.get((other, number)) for other in larger)
        ]

    def _is_cut_off(self, number: int) -> bool:
        failed = self._failed.get((0, number), ())
        return len(failed) >= self._needed and len({frozenset(trial.nodes) for trial in failed}) > 1


def _needed_failures(failed: int, tried: int, nodes: int) -> int:
    """The more often sound nodes fail with each other, the less a few failures prove."""
    if not failed:
        return _LEAST_FAILURES
    # Two standard deviations above the count, since few trials say little.
    margin = 2 * math.sqrt(failed)
    chance = (failed + margin) / (tried + margin)
    return max(_LEAST_FAILURES, math.ceil(math.log(_RISK / nodes) / math.log(chance)))


def _connected(nodes: Sequence[str], links: Sequence[Group]) -> list[Group]:
    island_of = {node: [node] for node in nodes}
    for link in links:
        smaller, larger = sorted((island_of[node] for node in link), key=len)
        if smaller is not larger:
            larger += smaller
            island_of.update(dict.fromkeys(smaller, larger))
    in_order = defaultdict(list)
    for node in nodes:
        in_order[island_of[node][0]].append(node)
    return sorted(map(tuple, in_order.values()), key=len, reverse=True)
