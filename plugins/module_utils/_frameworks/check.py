"""Checks that an environment's framework computes, on each GPU and across nodes."""

from __future__ import annotations

import inspect
import json
import math
import re
import tempfile
from dataclasses import dataclass
from typing import Any, Mapping, Sequence

from .._collectives.figures import Figure, bus_gbytes_per_s
from .._core.files import write_text
from .._core.findings import Finding, Status, finding
from .._core.plural import counted
from .._core.runner import Result, run
from .._cuda_check.idle import Access
from . import child

CHECK, ALL_REDUCE = "frameworks.check", "frameworks.all_reduce"


def _start(
    launcher: Sequence[str], call: Sequence[Any], environment: Mapping[str, str], timeout_s: float
) -> tuple[Result, list[dict[str, Any]]]:
    with tempfile.TemporaryDirectory() as folder:
        script = f"{folder}/gpufleet_check.py"
        write_text(script, inspect.getsource(child))
        argv = [*launcher, script, json.dumps([math.ceil(timeout_s) + 1, call[0], call[1:]])]
        result = run(argv, timeout_s, {"PYTHONPATH": "", "PYTHONNOUSERSITE": "1", "TMPDIR": folder, **environment})
    lines = (line for line in result.stdout.splitlines() if line.startswith(child.MARK))
    return result, [json.loads(line[len(child.MARK) :]) for line in lines]


def _failure_status(result: Result) -> Status:
    return "unknown" if result.timed_out else "fail"


def _cause(result: Result) -> str:
    """The first exception is the cause. torchrun's own, and those of the other ranks, follow from it."""
    errors = re.findall(r"(?m)^(?:\[rank\d+\]: )?([\w.]*(?:Error|Exception): .*\S)", result.stderr)
    return " ".join((errors[0] if errors and not result.timed_out else result.describe(2)).split())[:500]


def check(name: str, python: str, framework: str, access: Access | None, timeout_s: float) -> tuple[Finding, Any]:
    """The finding, and what the framework said of itself. With no `access` it computes on the CPU."""
    subject, count = f"environment {name}", len(access.gpus) if access else 1
    if access and access.obstacle:
        return access.refusal(CHECK, subject), None
    visible = access.environment() if access else {"CUDA_VISIBLE_DEVICES": "", "PYTHONDONTWRITEBYTECODE": "1"}
    result, answers = _start([python], [framework, access is None], visible, timeout_s)
    expected = f"a right matrix product on {counted(count, 'GPU') if access else 'the CPU'}"
    remedy = "Check that the environment's CUDA version supports the driver and the GPU, and see `dmesg` for an Xid."
    if not access:
        remedy = "Run site.yml, which builds it if it is missing or has changed. Otherwise remove its link first."
    if not (result.ok and answers):
        return finding(CHECK, _failure_status(result), subject, expected, _cause(result), remedy), None
    devices = answers[0]["devices"]
    wrong = [
        str(access.gpus[at]["index"] if access else at)
        for at, item in enumerate(devices[:count])
        if not item["correct"]
    ]
    found = ", ".join(f"{title} {version}" for title, version in answers[0]["versions"].items())
    if wrong:
        found = f"a wrong product on device {', '.join(wrong)} with {found}"
        remedy = "Drain the node, and test that GPU."
    elif len(devices) != count:
        found = f"it sees {len(devices)} of {count} GPUs with {found}"
    status: Status = "fail" if wrong or len(devices) != count else "pass"
    return finding(CHECK, status, subject, expected, found, remedy), answers[0]


@dataclass(frozen=True)
class Job:
    python: str
    backend: str
    nodes: int
    node_rank: int
    ranks_per_node: int
    master_address: str
    master_port: int
    size_mib: int
    timeout: float
    #: The nodes, as the finding names them.
    title: str
    environment: Mapping[str, str]


def all_reduce(job: Job) -> tuple[Finding, Figure | None]:
    launcher = [
        *(job.python, "-m", "torch.distributed.run", f"--nnodes={job.nodes}", f"--node-rank={job.node_rank}"),
        *(f"--nproc-per-node={job.ranks_per_node}", f"--master-addr={job.master_address}"),
        *(f"--master-port={job.master_port}", "--max-restarts=0"),
    ]
    environment = {name: str(value) for name, value in job.environment.items()}
    result, answers = _start(launcher, ["all_reduce", job.backend, job.size_mib * 2**20], environment, job.timeout)
    ranks, subject = job.nodes * job.ranks_per_node, f"torchrun on {job.title}"
    expected = f"the right sum over {counted(ranks, 'rank')}"
    wrong = max((item["wrong"] for item in answers), default=0)
    if not wrong and not (result.ok and [item["ranks"] for item in answers] == [ranks] * job.ranks_per_node):
        remedy = f"Every node must reach {job.master_address}:{job.master_port} and each other. Run fabric.yml."
        return finding(ALL_REDUCE, _failure_status(result), subject, expected, _cause(result), remedy), None
    size, seconds = answers[0]["bytes"], answers[0]["seconds"]
    bus = bus_gbytes_per_s(size, seconds, ranks)
    status: Status = "fail" if wrong else "pass"
    speed = f"{bus:.3g} GB/s of bus bandwidth" if ranks > 1 else "one rank has no bus bandwidth"
    found = f"{wrong} wrong elements" if wrong else f"the sum is right with {job.backend}; {speed}"
    figure = Figure(
        test=f"torchrun ({job.backend})",
        nodes=job.title,
        ranks=ranks,
        size_bytes=size,
        bus_gbytes_per_s=round(bus, 3),
        floor_gbytes_per_s=None,
        status=status,
    )
    return finding(ALL_REDUCE, status, subject, expected, found, "Data is being corrupted. Drain these nodes."), figure
