"""The table with a row for each node and a column for each check."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ....module_utils._core.findings import UNREACHABLE
from ..grades import RANK, grade
from ..model import SHOWN_STANDINGS, NodeReport
from ..quarantine import shown_standing
from .cards import Card, Topic, topics
from .hosts import Hosts, hosts

#: Up to this many nodes, each has a row to itself.
_UNFOLDED_NODES = 48
_ONE_COLUMN = ("peers", "drift")
#: Roughly from the whole node down to its parts. Any other group follows these.
_WHOLE_NODE = ("error", "settings", "untested", "pending", "drift", "peers")
_GROUPS = ("", "driver", "service", "cuda", "cudnn", "nccl", "gpu", "nvlink", "nvswitch", "fabric", "pcie", "rdma")


class Cell(NamedTuple):
    grade: str
    anchor: str = ""


@dataclass(frozen=True)
class Column:
    check: str
    starts_group: bool


@dataclass(frozen=True)
class Row:
    hosts: Hosts
    standing: str
    worst: Cell
    cells: list[Cell]

    @property
    def is_problem(self) -> bool:
        return self.standing != "ok" or RANK[self.worst.grade] > RANK["skip"]


@dataclass(frozen=True)
class Grid:
    columns: list[Column]
    rows: list[Row]


_ABSENT = Cell("absent")
_PASS = Cell("pass")


def grid(nodes: Sequence[NodeReport], cards: Mapping[Topic, Card], quarantined: Collection[str] = ()) -> Grid:
    marks = [_marks(node, cards) for node in nodes]
    checks = sorted({check for own in marks for check in own} - {UNREACHABLE}, key=_place)
    alike: dict[tuple[str, Cell, tuple[Cell, ...], str], list[str]] = {}
    for node, own in zip(nodes, marks, strict=True):
        cells = tuple(own.get(check, _ABSENT) for check in checks)
        worst = max(own.values(), key=lambda cell: RANK[cell.grade], default=_PASS)
        apart = node["name"] if len(nodes) <= _UNFOLDED_NODES else ""
        alike.setdefault((shown_standing(node, quarantined), worst, cells, apart), []).append(node["name"])
    rows = [Row(hosts(names), key[0], key[1], list(key[2])) for key, names in alike.items()]
    rows.sort(
        key=lambda row: (SHOWN_STANDINGS.index(row.standing), sorted(-RANK.get(cell.grade, 0) for cell in row.cells))
    )
    groups = [None, *map(_group, checks)]
    return Grid([Column(check, _group(check) != groups[index]) for index, check in enumerate(checks)], rows)


def _marks(node: NodeReport, cards: Mapping[Topic, Card]) -> dict[str, Cell]:
    marks: dict[str, Cell] = {}
    anchors = {
        id(item): cards[topic].anchor
        for topic, problem in topics(node)
        for item in (*problem.leads, *problem.consequences)
    }
    for entry in node["findings"]:
        prefix = entry["check"].partition(".")[0]
        column = prefix if prefix in _ONE_COLUMN else entry["check"]
        word = grade(entry)
        if column not in marks or RANK[word] > RANK[marks[column].grade]:
            marks[column] = _PASS if entry["status"] == "pass" else Cell(word, anchors[id(entry)])
    return marks


def _group(check: str) -> str:
    return "" if check in _WHOLE_NODE else check.partition(".")[0]


def _place(check: str) -> tuple[int, str, str]:
    group = _group(check)
    return _GROUPS.index(group) if group in _GROUPS else len(_GROUPS), group, check
