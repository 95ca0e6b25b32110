"""What healthy GPUs reach, and how far below that a GPU is slow. docs/acceptance.md explains the numbers."""

from __future__ import annotations

import bisect
import math
import statistics
from collections.abc import Sequence
from typing import NamedTuple

#: With a spread of 4%, the slowest healthy GPU stands at -4%, and the fastest at -6.4% once it has lost a tenth.
#: 1.3 spreads are 5.2%, which is midway.
_LEAST_SPREADS = 1.3
#: The median of n values that lie evenly within a spread has a standard error of that spread over the root of n.
_STANDARD_ERRORS = 3


class Reference(NamedTuple):
    median: float
    #: A reading below the first is tested again. One that is below the second both times fails.
    warn_below: float
    fail_below: float
    devices: int
    hosts: frozenset[str]


def warning_margin(spread: float) -> float:
    return _LEAST_SPREADS * spread


def failure_margin(spread: float, nodes: int) -> float:
    """The fewer the nodes, the less sure is their median. A node's GPUs share power and cooling, and count as one.

    It need never be wider than the distance from the fastest healthy GPU to the slowest.
    """
    whole_width = math.ceil(round(200 * spread / (1 + spread), 6)) / 100
    return min(max(spread * (1 + _STANDARD_ERRORS / math.sqrt(nodes)), warning_margin(spread)), whole_width)


def of(readings: Sequence[tuple[str, float]], spread: float) -> Reference:
    """From pairs of a host and a value."""
    hosts = frozenset(host for host, _value in readings)
    margin = failure_margin(spread, len(hosts))
    median = _median_of_the_healthy(sorted(value for _host, value in readings), margin)
    return Reference(median, median * (1 - warning_margin(spread)), median * (1 - margin), len(readings), hosts)


def _median_of_the_healthy(values: Sequence[float], margin: float) -> float:
    """The median of those that are not slow by that same median. Where none is slow, it is the plain one.

    A fault never makes a GPU faster, so the search starts at the upper quartile, or at the faster of two. A plain
    median would lie between the healthy and the slow if half were slow, and excuse them.
    """
    median = values[-1] if len(values) <= 2 else values[3 * (len(values) - 1) // 4]
    tried = set()
    while (first := bisect.bisect_left(values, median * (1 - margin))) not in tried:
        tried.add(first)
        median = statistics.median(values[first:])
    return median
