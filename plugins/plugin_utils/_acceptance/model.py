"""What is kept of an acceptance test: each node's results, in report.json, and the baselines, in acceptance.json."""

from __future__ import annotations

from typing import TypedDict

from ...module_utils._core.findings import Status


class Series(TypedDict):
    """One figure of a node's like GPUs. The lists have an item for each GPU, or for each direction of each pair."""

    figure: str
    model: str
    conditions: str
    #: None for a GPU that has no peer.
    median: float | None
    warn_below: float | None
    fail_below: float | None
    #: A GPU's index, or a copy's source and target, as 0>3.
    gpus: list[str]
    values: list[float]
    retests: list[float | None]
    #: Its last good result before this test.
    earlier: list[float | None]
    statuses: list[Status]


class TestedGpu(TypedDict):
    index: int
    name: str
    pci_address: str
    uuid: str
    serial: str | None
    vbios: str | None
    cublas: str | None
    power_limit_w: float | None
    max_power_w: float | None
    max_temperature_c: int | None
    min_sm_clock_mhz: int | None
    memory_tested_mib: int | None
    #: How many products were compared, and how many words were wrong in all parts.
    products: int
    wrong_words: int
    #: Why its test ended early.
    stopped: str | None


class NodeResult(TypedDict):
    measured: str
    level: str
    duration_s: int
    gpus: list[TestedGpu]
    series: list[Series]


class Baseline(TypedDict):
    """Only results that have passed. `best` keeps a GPU from losing its speed in steps that are each too small."""

    host: str
    last: float
    best: float


class Baselines(TypedDict):
    #: By the group, whose three parts are joined with tabs, and then by the device.
    figures: dict[str, dict[str, Baseline]]
    #: By the checksum's group and its precision, joined likewise, and then by the GPU's UUID.
    checksums: dict[str, dict[str, str]]


def no_baselines() -> Baselines:
    return Baselines(figures={}, checksums={})
