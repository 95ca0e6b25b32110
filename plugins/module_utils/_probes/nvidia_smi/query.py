"""Asks nvidia-smi its questions under one deadline, and joins the answers."""

from __future__ import annotations

import os
import time
from dataclasses import replace
from typing import Collection

from ..._core import runner
from ..._core.runner import Result
from .document import parse_document
from .failures import (
    CORRUPT_INFOROM_STATUS,
    MAX_OUTPUT_BYTES,
    Problem,
    corrupt_inforoms,
    diagnose,
    exited,
    flooded,
    quote,
    unreachable_addresses,
    without_inforom_warning,
)
from .gpu import Info
from .model import CutOff, Unreadable
from .names import label
from .nvlink import check_complete, parse_nvlink
from .topology import parse_topology

LINKS = ("topology", "nvlink")
EVERYTHING = (*LINKS, "inforom")
#: Kept back from the deadline for ending the child and reading what it wrote.
_RESERVE_S = 0.5
#: Output is spooled to a temporary file, so a tool that floods must be stopped before it fills the disk.
_WITH_OUTPUT_LIMIT = ("/bin/sh", "-c", f'ulimit -c 0; ulimit -f {MAX_OUTPUT_BYTES // 512}; exec "$0" "$@"')


def empty() -> Info:
    """Before anything has been read."""
    return Info(
        status="ok",
        message=None,
        errors={},
        driver_version=None,
        cuda_version=None,
        attached_gpus=None,
        gpus=[],
        unreachable_gpus=[],
        topology=None,
        nic_names={},
    )


def query(
    executable: str = "nvidia-smi", timeout_s: float = 60, has_driver: bool = True, calls: Collection[str] = LINKS
) -> Info:
    """What `nvidia_smi_info` returns. Comes back within `timeout_s`, and raises nothing because of the tool.

    Without `has_driver` the tool is not run, since as root it would load the driver. `calls` follow `-q -x`.
    """
    deadline = time.monotonic() + timeout_s - min(_RESERVE_S, timeout_s / 4)
    info = empty()
    path = runner.which(executable)
    if path is None:
        if os.sep in executable and os.path.exists(executable):
            _record(info, "query", executable, Problem("error", "is not an executable file"))
        else:
            _record(info, "query", executable, Problem("not_installed", "was not found"))
        return info
    if not has_driver:
        _record(info, "query", executable, Problem("driver_not_loaded", "was not run, as no driver is loaded"))
        return info

    for call, arguments, read in (
        ("query", ("-q", "-x"), _read_document),
        ("topology", ("topo", "-m"), _read_topology),
        ("nvlink", ("nvlink", "-s"), _read_nvlink),
        ("inforom", (), _read_table),
    ):
        if call not in ("query", *calls) or (call == "inforom" and info["status"] != "ok"):
            continue
        command = " ".join((os.path.basename(path), *arguments))
        remaining_s = deadline - time.monotonic()
        if remaining_s <= 0:
            _record(info, call, command, Problem("timeout", "was not run, as no time was left"))
        else:
            argv = (*_WITH_OUTPUT_LIMIT, os.path.abspath(path), *arguments)
            result = runner.run(argv, remaining_s, max_output_bytes=MAX_OUTPUT_BYTES)
            answer = result if call == "inforom" else without_inforom_warning(result)
            problem = diagnose(result) if flooded(result) else read(info, answer)
            _record(info, call, command, problem)
            if problem and problem.status == "gpu_lost" and call != "inforom":
                # It may have been lost only since the first call.
                info["unreachable_gpus"] = sorted({*info["unreachable_gpus"], *unreachable_addresses(result)})
        if not info["gpus"]:
            break
    return info


def _record(info: Info, call: str, command: str, problem: Problem | None) -> None:
    """The first real problem sets the status, since later ones tend to follow from it."""
    if problem is None:
        return
    info["errors"][call] = f"{command} {problem.reason}"
    if info["status"] == "ok" and problem.status != "ok":
        info["status"], info["message"] = problem.status, info["errors"][call]


def _read_document(info: Info, result: Result) -> Problem | None:
    """A whole document is kept however the tool ended."""
    problem = diagnose(result)
    info["unreachable_gpus"] = sorted(unreachable_addresses(result))
    failure = None if result.ok else exited(result, "error")
    try:
        document = parse_document(result.stdout)
    except Unreadable as error:
        return problem or failure or Problem("error", quote(result, str(error)))

    info["driver_version"], info["cuda_version"] = document.driver_version, document.cuda_version
    info["attached_gpus"], info["gpus"] = document.attached_gpus, document.gpus
    # The driver numbers GPUs in bus order, and one that is missing from the document keeps its number.
    missing = set(info["unreachable_gpus"]) - {gpu["pci_address"] for gpu in document.gpus}
    for gpu in document.gpus:
        gpu["index"] += sum(address < (gpu["pci_address"] or "") for address in missing)

    lost = [label(gpu) for gpu in document.gpus if gpu["lost"]]
    if lost:
        return Problem("gpu_lost", f"reports as lost: {', '.join(lost)}")
    if problem or failure:
        return problem or failure
    if len(document.gpus) < (document.attached_gpus or 0):
        reason = f"describes {len(document.gpus)} of {document.attached_gpus} attached GPUs"
        return Problem("ok" if document.gpus else "error", reason)
    return None if document.gpus else Problem("no_devices", "lists no GPU")


def _read_table(info: Info, result: Result) -> Problem | None:
    """Only the plain call checks the infoROMs. Its table names users' processes, so nothing else is sought in it."""
    gpus, corrupt = info["gpus"], corrupt_inforoms(result)
    is_unnamed = result.rc == CORRUPT_INFOROM_STATUS and not corrupt
    if is_unnamed and len(gpus) > 1:
        return Problem("ok", f"exited with status {result.rc}, for a corrupt infoROM, and named no GPU")
    if result.ok or corrupt or is_unnamed:
        for gpu in gpus:
            gpu["inforom_corrupt"] = gpu["inforom_corrupt"] or is_unnamed or gpu["pci_address"] in corrupt
    return diagnose(replace(result, stdout=""))


def _unanswered(result: Result, error: Unreadable) -> Problem:
    """Healthy machines decline these calls (one software RDMA device defeats `topo -m`); half an answer is a fault."""
    if isinstance(error, CutOff):
        return Problem("error", str(error))
    return Problem("ok", quote(result, str(error))) if result.ok else exited(result, "ok")


def _new_problem(info: Info, result: Result) -> Problem | None:
    """Each call complains of a lost GPU again, and then tells of the others."""
    problem = diagnose(result)
    unreachable = unreachable_addresses(result) if problem and problem.status == info["status"] == "gpu_lost" else set()
    is_known = unreachable and unreachable.isdisjoint(gpu["pci_address"] for gpu in info["gpus"] if not gpu["lost"])
    return None if is_known else problem


def _read_topology(info: Info, result: Result) -> Problem | None:
    problem = _new_problem(info, result)
    if problem:
        return problem
    try:
        matrix = parse_topology(result.stdout)
    except Unreadable as error:
        return _unanswered(result, error)

    info["topology"], info["nic_names"] = matrix.connections, matrix.nic_names
    rows = [f"GPU{gpu['index']}" for gpu in info["gpus"]]
    for row, gpu in zip(rows, info["gpus"]):
        gpu["cpu_affinity"], gpu["numa_affinity"] = matrix.cpu_affinity.get(row), matrix.numa_affinity.get(row)
    absent = [row for row in rows if row not in matrix.connections]
    if absent:
        return Problem("ok", f"leaves out {', '.join(absent)}")
    return None if result.ok else Problem("ok", f"exited with status {result.rc}")


def _read_nvlink(info: Info, result: Result) -> Problem | None:
    problem = _new_problem(info, result)
    if problem:
        return problem
    try:
        sections = parse_nvlink(result.stdout)
        check_complete(sections, info["gpus"])
    except Unreadable as error:
        return _unanswered(result, error)
    if not result.ok and sections and sections[-1].links and not any(section.note for section in sections):
        return Problem("error", f"exited with status {result.rc} while listing links")

    by_uuid = {section.uuid: section for section in sections}
    by_index = {section.index: section for section in sections}
    uuids_known = any(gpu["uuid"] in by_uuid for gpu in info["gpus"])
    for gpu in info["gpus"]:
        section = by_uuid.get(gpu["uuid"] or "") if uuids_known else by_index.get(gpu["index"])
        if section and (section.links or section.state):
            gpu["nvlink_state"], gpu["nvlinks"] = section.state, section.links
    if not result.ok:
        return exited(result, "ok")
    if any(section.note and section.state is None for section in sections):
        return Problem("ok", quote(result, "did not list every GPU's links"))
    return None
