"""Chooses the groups of each round of all-reduces, until a team's faulty nodes are named. No I/O.

A healthy team runs alone, in pairs, and all together. Pairs come before the whole team because they are each other's
peers, and because they find any number of faulty nodes at once. Only a fault that needs a larger group is bisected.
"""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from .islands import Islands
from .trials import Group, Trial, Trials

#: Each item is one round's disjoint groups. Their results are added to the trials before the next is asked for.
Rounds = Iterator[list[Group]]
#: Why no node can be named for a failure.
Doubt = Literal["too_few", "pair", "switch", "group", "intermittent"]

#: This many neighbours in the inventory that all fail are more likely to share a fault than to have one each.
_NEIGHBOURS = 3
#: How often a group is run, if it keeps losing nodes, or to confirm a fault that only large groups show.
_ATTEMPTS = 3
#: The most rounds in pairs after the ring, besides one for each doubling of the team.
_RETEST_ROUNDS = 5


@dataclass(frozen=True)
class Verdict:
    #: None if the node is guilty.
    doubt: Doubt | None
    #: The failed trials that speak against it.
    evidence: Sequence[Trial]


def side_by_side(searches: Iterable[Rounds]) -> Rounds:
    """Searches among different nodes share their rounds."""
    for parts in itertools.zip_longest(*searches, fillvalue=()):
        yield [group for part in parts for group in part]


class Search:
    def __init__(self, nodes: Sequence[str], floor_gbytes_per_s: float | None = None) -> None:
        """`nodes` are in the inventory's order. A whole team below the floor is split, to give its halves a peer."""
        self.nodes = tuple(nodes)
        self.trials = Trials()
        self._floor = floor_gbytes_per_s
        self._named_by_bisection: set[str] = set()
        #: The nodes that have run together last. Any other has not had the whole test.
        self.last_team: Group = ()

    def rounds(self) -> Rounds:
        return filter(None, self._rounds())

    def _rounds(self) -> Rounds:
        yield [(node,) for node in self.nodes]
        yield [(node,) for node in self._present(self.nodes) if self.trials.has_failed([node])]
        ring = self._present(self._sound_alone())
        yield _neighbours(ring, 0)
        is_plain = all(len(pair) == 2 and self._has_passed(pair) for pair in _cut(ring, 2))
        if not is_plain:
            yield from self._more_pairs(ring)
        team = yield from self._together(self._cleared(2))
        if is_plain and self.trials.has_failed(team):
            yield from self._more_pairs(ring)
            if self._cleared(2) != team:
                team = yield from self._together(self._cleared(2))
        if len(team) > 2 and (self.trials.has_failed(team) or self._is_below_the_floor(team)):
            yield from self._bisect(team)
            if self.trials.has_failed(team) or self._cleared(len(team) - 1) != team:
                yield from self._together(self._cleared(len(team) - 1))

    def _more_pairs(self, ring: Group) -> Rounds:
        """First each node with its other neighbour, which closes a ring that any faulty switch must cut."""
        yield [pair for pair in _neighbours(ring, 1) if self._present(pair) == pair]
        if len(ring) == 3:
            # The first two pairs share a node. If it is slow, they are alike.
            yield [pair for pair in [(ring[0], ring[2])] if self._present(pair) == pair]
        for _round in range(len(ring).bit_length() + _RETEST_ROUNDS):
            yield Islands(self._sound_alone(), self.trials).next_pairs()

    def _together(self, team: Group) -> Generator[list[Group], None, Group]:
        """Returns the nodes that ran. Two nodes that have just passed as the only pair need not run again."""
        for _attempt in range(_ATTEMPTS):
            team = self._present(team)
            if len(team) < 2 or (len(team) == 2 and self.trials.of(team) and not self.trials.failed()):
                break
            before = len(self.trials.of(team))
            yield [team]
            if len(self.trials.of(team)) > before:
                break
        self.last_team = team if len(team) > 1 and self.trials.of(team) else ()
        return team

    def _bisect(self, team: Group) -> Rounds:
        groups, smallest = [team], []
        while groups:
            halves = {group: [half for half in _cut(group, (len(group) + 1) // 2) if len(half) > 1] for group in groups}
            yield [half for group in groups for half in halves[group] if self._present(half) == half]
            failed = {group: list(filter(self.trials.has_failed, halves[group])) for group in groups}
            smallest += [group for group in groups if not failed[group] and self.trials.has_failed(group)]
            groups = [half for group in groups for half in failed[group] if len(half) > 2]
        taken = {node for group in smallest for node in group}
        spare, searches = tuple(node for node in self._cleared(len(team) - 1) if node not in taken), []
        for group in smallest:
            if len(spare) >= len(group):
                searches.append(self._substitute(group, spare[: len(group)]))
                spare = spare[len(group) :]
        yield from side_by_side(searches)

    def _substitute(self, group: Group, spare: Group) -> Rounds:
        """For a group that fails while its halves pass: swaps spare nodes in, which keeps its size."""
        candidates = group
        while len(candidates) > 1:
            half = candidates[: len(candidates) // 2]
            filled = (*half, *spare[len(half) :])
            if not self.trials.left.isdisjoint((*group, *spare)):
                return
            yield [filled]
            candidates = half if self.trials.has_failed(filled) else candidates[len(half) :]
        with_it, without_it = (*candidates, *spare[1:]), (*(node for node in group if node != candidates[0]), spare[0])
        for groups in (*[[with_it, without_it]] * _ATTEMPTS, [spare]):
            if not self.trials.left.isdisjoint((*group, *spare)):
                return
            yield groups
        same_size = [item for item in self.trials.all if candidates[0] in item.nodes and len(item.nodes) == len(group)]
        always_fails = len(self.trials.of(with_it)) >= _ATTEMPTS and all(map(self.trials.symptom, same_size))
        if always_fails and self._has_passed(without_it) and self._has_passed(spare):
            self._named_by_bisection.add(candidates[0])

    def verdicts(self) -> dict[str, Verdict]:
        """For each node that is guilty or a suspect."""
        failed, islands = self.trials.failed(), Islands(self._sound_alone(), self.trials)
        against = defaultdict(list)
        for trial in failed:
            for node in trial.nodes:
                against[node].append(trial)
        # Sound nodes must have passed since, or the whole fabric may have broken meanwhile.
        last_pass = max((trial.round for trial in self.trials.passed() if len(trial.nodes) > 1), default=-1)
        accused = {node for node in islands.accused() if against[node][-1].round <= last_pass}
        rows = (list(row) for is_in, row in itertools.groupby(self.nodes, accused.__contains__) if is_in)
        sharing = {node for row in rows if len(row) >= _NEIGHBOURS for node in row}
        alone = {node for node in self.nodes if self._is_guilty_alone(node)}
        guilty = (accused - sharing) | alone | self._named_by_bisection
        found = {node: Verdict(None, _without_others(against[node], guilty)) for node in guilty}
        found |= {node: Verdict("switch", against[node]) for node in sharing}
        unexplained = defaultdict(list)
        for trial in _smallest([trial for trial in failed if not _is_explained(trial, found)]):
            for node in (node for node in trial.nodes if node not in found):
                unexplained[node].append(trial)
        for island in islands.all[1:]:
            # Not every node behind a faulty switch has been in a failed pair itself.
            evidence = [trial for node in island for trial in unexplained.get(node, ())]
            if evidence:
                unexplained |= {node: evidence for node in island if node not in unexplained and node not in found}
        island_of = {node: island for island in islands.all for node in island}
        return found | {
            node: Verdict(self._doubt(evidence[0], island_of, len(islands.main)), evidence)
            for node, evidence in unexplained.items()
        }

    def _is_guilty_alone(self, node: str) -> bool:
        """A wrong sum needs no retest to be believed."""
        symptoms = [self.trials.symptom(trial) for trial in self.trials.of([node])]
        return "wrong" in symptoms or (len(symptoms) > 1 and all(symptoms))

    def _doubt(self, trial: Trial, island_of: dict[str, Group], largest_island: int) -> Doubt:
        if len(trial.nodes) == 1 or not all(map(self.trials.symptom, self.trials.of(trial.nodes))):
            return "intermittent"
        if len(trial.nodes) > 2:
            return "group"
        first, second = (island_of.get(node) for node in trial.nodes)
        if largest_island < 2 or not first or not second:
            return "too_few"
        return "pair" if first is second else "switch"

    def _present(self, nodes: Iterable[str]) -> Group:
        return tuple(node for node in nodes if node not in self.trials.left)

    def _has_passed(self, group: Group) -> bool:
        return bool(self.trials.of(group)) and not self.trials.has_failed(group)

    def _is_below_the_floor(self, team: Group) -> bool:
        return any((trial.bus_gbytes_per_s or 0) < (self._floor or 0) for trial in self.trials.of(team))

    def _sound_alone(self) -> Group:
        return tuple(node for node in self.nodes if self._has_passed((node,)))

    def _cleared(self, largest_group: int) -> Group:
        """The nodes that have passed in a pair, and that no failure of a group up to that size speaks against."""
        nodes = self._sound_alone()
        islands = Islands(nodes, self.trials)
        guilty = {*islands.accused(), *self._named_by_bisection}
        failed = [item for item in self.trials.failed() if len(item.nodes) <= largest_group]
        unexplained = _smallest([trial for trial in failed if guilty.isdisjoint(trial.nodes)])
        out = guilty.union(*(trial.nodes for trial in unexplained))
        has_pairs_failed = any(len(trial.nodes) == 2 for trial in failed)
        return self._present(node for node in (islands.main if has_pairs_failed else nodes) if node not in out)


def _cut(nodes: Group, size: int) -> list[Group]:
    return [nodes[start : start + size] for start in range(0, len(nodes), size)]


def _neighbours(ring: Group, first: int) -> list[Group]:
    return [pair for pair in _cut(ring[first:] + ring[:first], 2) if len(pair) == 2]


def _without_others(failed: Sequence[Trial], guilty: set[str]) -> Sequence[Trial]:
    """Those that have only one guilty node, and so show what is wrong with that one."""
    return [trial for trial in failed if len(guilty.intersection(trial.nodes)) == 1] or failed


def _is_explained(trial: Trial, found: Mapping[str, Verdict]) -> bool:
    """A node that is only slow, or hangs, does not account for a wrong sum."""
    evidence = [found[node].evidence for node in trial.nodes if node in found]
    if trial.outcome != "wrong":
        return bool(evidence)
    return any(2 * len([item for item in own if item.outcome == "wrong"]) >= len(own) for own in evidence)


def _smallest(failed: Sequence[Trial]) -> list[Trial]:
    """A group that contains a smaller failed group says nothing more."""

    def contains_another(trial: Trial) -> bool:
        nodes = set(trial.nodes)
        return len(nodes) > 2 and any(
            len(other.nodes) < len(nodes) and nodes.issuperset(other.nodes) for other in failed
        )

    return [trial for trial in failed if not contains_another(trial)]
