"""The all-reduces that a team of like nodes has run so far, and which of them count as failed. No I/O."""

from __future__ import annotations

import statistics
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

Group = tuple[str, ...]
#: A trial is void if one of its nodes did not take part to the end. It then says nothing about the others.
Outcome = Literal["ok", "wrong", "hang", "error", "void"]
Symptom = Literal["slow", "wrong", "hang", "error"]

#: A group is slow below this share of its peers' speed. Two groups within 4% of one speed are never that far apart.
SLOW_SHARE = 0.9


@dataclass(frozen=True)
class Trial:
    """One all-reduce in one group."""

    nodes: Group
    outcome: Outcome
    #: None without a result, and for a single GPU.
    bus_gbytes_per_s: float | None = None
    #: What went wrong, for people.
    detail: str = ""
    #: Those of the nodes that take no part in later rounds.
    leaving: Group = ()
    round: int = 0
    #: How many NVLink domains it spans. Two trays of one rack are far faster than two in different racks.
    domains: int = 1

    @property
    def shape(self) -> tuple[int, int]:
        """Only groups of one shape are compared."""
        return len(self.nodes), self.domains


class Trials:
    def __init__(self) -> None:
        self.all: list[Trial] = []
        self.left: set[str] = set()
        self._by_group: dict[frozenset[str], list[Trial]] = defaultdict(list)
        self._references: dict[tuple[int, int], float] = {}

    def add(self, trials: Iterable[Trial]) -> None:
        for trial in trials:
            self.left.update(trial.leaving)
            if trial.outcome != "void":
                self.all.append(trial)
                self._by_group[frozenset(trial.nodes)].append(trial)
        self._references = _references(self.all)

    def of(self, group: Iterable[str]) -> Sequence[Trial]:
        return self._by_group.get(frozenset(group), ())

    def reference(self, trial: Trial) -> float | None:
        """The bus bandwidth of groups like this one. None if there are no two such groups to compare."""
        return self._references.get(trial.shape)

    def symptom(self, trial: Trial) -> Symptom | None:
        if trial.outcome not in ("ok", "void"):
            return trial.outcome
        usual = self.reference(trial)
        return "slow" if usual and trial.bus_gbytes_per_s and trial.bus_gbytes_per_s < SLOW_SHARE * usual else None

    def failed(self) -> list[Trial]:
        return [trial for trial in self.all if self.symptom(trial)]

    def passed(self) -> list[Trial]:
        return [trial for trial in self.all if not self.symptom(trial)]

    def has_failed(self, group: Iterable[str]) -> bool:
        return any(map(self.symptom, self.of(group)))


def _references(trials: Sequence[Trial]) -> dict[tuple[int, int], float]:
    """The median of each node's best figure, which neither a slow partner nor the retests of a slow node lower.

    Groups of more than two are few, and most are run because they are suspect, so for them it is the fastest.
    """
    best: dict[tuple[int, int], dict[str, float]] = defaultdict(dict)
    for trial in trials:
        if trial.outcome == "ok" and trial.bus_gbytes_per_s:
            of_shape = best[trial.shape]
            for node in trial.nodes:
                of_shape[node] = max(of_shape.get(node, 0), trial.bus_gbytes_per_s)
    return {
        (size, domains): statistics.median_high(nodes.values()) if size <= 2 else max(nodes.values())
        for (size, domains), nodes in best.items()
        if len(nodes) > size
    }
