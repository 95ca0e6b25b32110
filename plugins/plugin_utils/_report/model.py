"""The shape of report.json, from which every other form of the report is made."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from typing import Literal, NotRequired, TypedDict, get_args

from ...module_utils._collectives.figures import Figure
from ...module_utils._core.findings import Finding, Status
from ...module_utils._health.model import Facts
from .._acceptance.model import NodeResult

FORMAT = 1

#: The worst first. A node has the first that applies to it.
Standing = Literal["unreachable", "failed", "drifted", "pending", "untested", "ok"]
#: A node that is cured has the standing ok, and is not in service until it is resumed. It is shown as quarantined.
ShownStanding = Literal["unreachable", "failed", "drifted", "pending", "untested", "quarantined", "ok"]
SHOWN_STANDINGS: tuple[ShownStanding, ...] = get_args(ShownStanding)


class Waived(TypedDict):
    #: What the finding's status would be without the waiver.
    status: Status
    reason: str
    expires: str


class Entry(Finding):
    """A finding that is waived has the status warn."""

    waiver: NotRequired[Waived]
    #: Only for a failure of an earlier run, whose test the node's last run did not repeat.
    checked: NotRequired[str]


#: `result` is the summary's word for the node. `from` and `to` have a version, or None, for each component; `to` is
#: the target, whether or not it was reached. `regressions` are the findings for which the node was rolled back.
Upgrade = TypedDict(
    "Upgrade",
    {"result": str, "from": dict[str, str | None], "to": dict[str, str | None], "regressions": list[Finding]},
)


class NodeReport(TypedDict):
    name: str
    standing: Standing
    findings: list[Entry]
    #: Empty for a node that did not answer.
    facts: Facts
    #: Nodes with the same text here were compared with each other.
    peers: str | None
    #: What it differs from its peers in: a key of `facts`, or gpu_model, gpu_count, vbios or adapter_firmware.
    outliers: list[str]
    #: False for a client, or a mere server. It and the next two are missing in a report of release 0.1.0.
    is_gpu_node: NotRequired[bool]
    #: When, and by which playbook. Publishing sets both.
    checked: NotRequired[str]
    playbook: NotRequired[str]
    #: A host of gpu_clients.
    is_client: NotRequired[bool]
    #: From an upgrade or a rollback, until another playbook gives the node a new result.
    upgrade: NotRequired[Upgrade]


class WaiverReport(TypedDict):
    check: str
    subject: str | None
    reason: str
    #: The last day on which it holds, as YYYY-MM-DD.
    expires: str
    state: Literal["active", "expired", "unused"]
    hosts: list[str]


class RailFigure(TypedDict):
    rail: int
    port: str
    #: The best that the port sent and received. None where no test of it finished.
    send_gbps: float | None
    receive_gbps: float | None
    floor_gbps: float


class CopyFigure(TypedDict):
    gpu: int
    host_to_device_gbytes_per_s: float | None
    device_to_host_gbytes_per_s: float | None
    device_to_device_gbytes_per_s: float | None


class RailFigures(TypedDict):
    measured: str
    figures: list[RailFigure]


class CopyFigures(TypedDict):
    measured: str
    figures: list[CopyFigure]


class AllReduceFigure(Figure):
    measured: str


class Bandwidth(TypedDict):
    """The latest figures of each host, which may be older than the report. A host that has none is left out."""

    rails: dict[str, RailFigures]
    copies: dict[str, CopyFigures]
    #: By the test's name.
    all_reduces: NotRequired[dict[str, dict[str, AllReduceFigure]]]


class Invocation(TypedDict):
    """How a run was started."""

    #: The folder of the git clone, or None if the playbook was run as gpufleet.cluster.NAME.
    clone: str | None
    #: The inventory, the login and the extra variables, without any secret.
    options: list[str]
    limit: str | None


class Slot(TypedDict):
    """A GPU's place. The serial number and the UUID are the last that were read there, if any were."""

    pci_address: str
    serial: str | None
    uuid: str | None
    #: When the GPU last answered.
    seen: str | None
    #: It has left the PCI bus, or the driver has lost it.
    is_missing: bool


#: Why a GPU is not usable. It has the first that applies to it.
Unusable = Literal["missing", "faulty", "unreachable", "quarantined", "node_fault", "untested"]


class GpuCounts(TypedDict):
    #: The sum of the other two.
    expected: int
    usable: int
    unusable: dict[Unusable, int]


class NodeGpus(GpuCounts):
    #: Fewer than `expected`, where nothing tells of a GPU's address.
    slots: list[Slot]


class FleetGpus(GpuCounts):
    #: The GPU nodes that have no profile and were never seen with a GPU. No count includes them.
    uncounted: list[str]
    nodes: dict[str, NodeGpus]


class Quarantined(TypedDict):
    since: str
    reason: str
    #: Those in which the watch has closed the node.
    schedulers: list[str]
    #: When a run last read this from the node.
    confirmed: str


class KnownCause(TypedDict):
    """What tells a finding from the node's others. It has none of the figures, which move from run to run."""

    check: str
    subject: str
    kind: str | None
    devices: list[str]
    step: str | None
    #: One of grades.GRADES.
    grade: str


class State(TypedDict):
    """What is compared from run to run. What a run could not look at is as the run before it had it."""

    checked: str
    standing: ShownStanding
    causes: list[KnownCause]
    versions: dict[str, str]
    slots: list[Slot]
    quarantined_since: str | None


class History(TypedDict):
    #: Stands for the last run that checked the node. One run may write the report several times.
    run: str
    latest: State
    #: From the run before that one.
    before: State | None


#: In the order in which they are listed.
ChangeKind = Literal[
    "standing",
    "quarantine_begun",
    "quarantine_ended",
    "gpu_lost",
    "gpu_replaced",
    "gpu_back",
    "gpu_added",
    "cause_new",
    "cause_changed",
    "cause_gone",
    "version",
]
#: `subject` is a cause's, a GPU's slot, or the key of a version. `from` and `to` are standings, a cause's grades,
#: serial numbers or versions. Only a cause has a `check`.
Change = TypedDict(
    "Change",
    {
        "kind": ChangeKind,
        "subject": str,
        "check": str | None,
        "from": str | None,
        "to": str | None,
        "hosts": list[str],
    },
)


class Changes(TypedDict):
    """Of the nodes that the last run checked."""

    compared: list[str]
    #: Those that no earlier run has checked, so that there is nothing to compare with.
    first_checked: list[str]
    #: The times of the results that they were compared with, the oldest first.
    since: list[str]
    items: list[Change]


class Report(TypedDict):
    format: int
    #: In UTC, as 2026-12-25T12:00:00Z, like every other time here.
    created: str
    #: The last one that wrote the report.
    playbook: str
    cluster: str
    note: str | None
    #: The GPU nodes of the inventory that were outside that run's --limit. `nodes` has their last result, if any.
    left_out: list[str]
    counts: dict[Standing, int]
    nodes: list[NodeReport]
    waivers: list[WaiverReport]
    bandwidth: Bandwidth
    #: Of the last run. It is missing in a report of release 0.1.0.
    invocation: NotRequired[Invocation]
    #: By host. It and the rest are missing in an older report. The last three are only in the fleet's own.
    quarantined: NotRequired[dict[str, Quarantined]]
    gpus: NotRequired[FleetGpus]
    changes: NotRequired[Changes]
    #: By host, what the next run compares with.
    history: NotRequired[dict[str, History]]
    #: By host, its latest acceptance test, which may be older than the report. Missing if no node has had one.
    acceptance: NotRequired[dict[str, NodeResult]]


def count(nodes: Iterable[NodeReport]) -> dict[Standing, int]:
    found = Counter(node["standing"] for node in nodes)
    return {standing: found[standing] for standing in get_args(Standing)}


def without_result(report: Report) -> list[str]:
    known = {node["name"] for node in report["nodes"]}
    return [host for host in report["left_out"] if host not in known]
