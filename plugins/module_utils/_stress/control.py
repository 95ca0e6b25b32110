"""Starts the test apart from the module's own process, attaches to it, collects its result, or stops it."""

from __future__ import annotations

import contextlib
import fcntl
import os
import re
import signal
import time
from dataclasses import asdict
from pathlib import Path
from typing import Any, Callable, Iterator, Mapping

from .._core import clock
from .._core.errors import GpufleetError
from .._core.findings import Finding, finding, of_kind
from .._cuda import cublas, library
from .._cuda_check import idle
from .._probes import processes, system
from .._probes.nvidia_smi.values import pci_addresses
from . import store, verdicts
from .model import PARTS, PRECISIONS, RUN, Request, Result, State
from .store import Record
from .supervisor import Supervisor

#: The action plugin sets these.
INTERNAL_OPTIONS: dict[str, Any] = {
    "run_secret": {"type": "str", "no_log": True},
    "wait": {"type": "float", "default": 30},
}
PROCESS_NAME = "gpufleet-stress"
_LONGEST_S = 7 * 86400
_STOP_S = 60


def request_of(params: Mapping[str, Any]) -> Request:
    if not 1 <= params["duration"] <= _LONGEST_S:
        raise GpufleetError(f"duration is {params['duration']:g}.", f"Give 1 to {_LONGEST_S} seconds.")
    if not 1 <= params["hang_timeout"] <= 3600:
        raise GpufleetError(f"hang_timeout is {params['hang_timeout']:g}.", "Give 1 to 3600 seconds.")
    if not params["parts"]:
        raise GpufleetError("parts is empty.", f"Name some of {', '.join(PARTS)}, or leave it unset for all.")
    if params["max_temperature_c"] is not None and not 30 <= params["max_temperature_c"] <= 120:
        raise GpufleetError(f"max_temperature_c is {params['max_temperature_c']}.", "Give 30 to 120 degrees Celsius.")
    folder = params["library_folder"] or None
    if folder and not (os.path.isabs(folder) and library.find(cublas.STEM, folder)):
        remedy = "Give the absolute path of a folder that has one, or leave it unset."
        raise GpufleetError(f"library_folder is {folder}, where there is no {cublas.STEM}.so.N.", remedy)
    return Request(
        duration_s=float(params["duration"]),
        parts=[part for part in PARTS if part in params["parts"]],
        seed=params["seed"],
        max_temperature_c=params["max_temperature_c"],
        library_folder=folder,
        ignored_gpus=sorted(set(pci_addresses(params["ignored_gpus"]))),
        hang_timeout_s=float(params["hang_timeout"]),
    )


def handle(params: Mapping[str, Any], check_mode: bool) -> tuple[list[Finding], Result]:
    request, secret = request_of(params), params["run_secret"] or ""
    if check_mode:
        return _skipped(idle.ask(params, check_mode=True, is_heavy=True))
    if not re.fullmatch(r"[0-9a-f]{32}", secret):
        raise GpufleetError("run_secret is not set.", "Call the module from a task, so that its action plugin runs.")
    run = store.run_of(secret)
    try:
        store.add_switch(secret)
    except PermissionError as error:
        raise GpufleetError(f"The test needs root: {error}.", "Set become: true.") from error
    if params["state"] == "stopped":
        with _locked():
            return _stop(run)
    with _locked():
        record = store.load()
        if record and _is_wanted(record, request, run):
            # Again, in case another run has started the test and cleared the switches while this one waited.
            store.add_switch(secret)
            record.runs = list(dict.fromkeys([*record.runs, run]))
        elif record and record.is_running():
            found = f"a test with other options has been running since {clock.at(record.started_s)}"
            return _skipped(idle.Access([], found, "Let it finish, or end it with gpu_stress and state=stopped."))
        else:
            access = idle.ask(params, check_mode=False, is_heavy=True)
            if access.obstacle:
                return _skipped(access)
            record = _start(request, access, secret, run, _left_behind(record))
        store.save(record)
    if params["state"] == "started":
        return [], {**_read(record, run)[1], "gpus": [], "pairs": []}
    _wait(record, params["wait"])
    with _locked():
        return _collect(record, run)


@contextlib.contextmanager
def _locked() -> Iterator[None]:
    folder = os.open(store.SWITCHES, os.O_RDONLY)
    try:
        fcntl.flock(folder, fcntl.LOCK_EX)
        yield
    finally:
        os.close(folder)


def _nothing(state: State) -> Result:
    return Result(state=state, started=None, ended=None, is_resumed=False, progress=None, gpus=[], pairs=[])


def _skipped(access: idle.Access) -> tuple[list[Finding], Result]:
    return [access.refusal(RUN, verdicts.NODE)], _nothing("skipped")


def _is_wanted(record: Record, request: Request, run: str) -> bool:
    """A run learns once what became of a test that it has waited for. Another gets only a whole and recent result."""
    if record.request != asdict(request) or run in record.collected_by:
        return False
    if run in record.runs or record.is_running():
        return True
    outcome = store.load_outcome()
    return not record.collected_by and outcome.get("state") == "finished" and record.is_fresh(outcome["ended_s"])


def _left_behind(record: Record | None) -> list[Finding]:
    """That a node went down under load, or computed wrong, must not be lost because nobody was waiting for it."""
    if not record or record.collected_by:
        return []
    findings, result = _read(record, "")
    faults = [item for item in findings if item["status"] == "fail" or item.get("kind") == "interrupted"]
    if not faults:
        return []
    found = "; ".join(f"{item['subject']}: {item['found']}" for item in faults)
    subject = f"the test of {result['started']}, which nobody collected"
    return [of_kind("earlier", finding(RUN, "warn", subject, verdicts.EXPECTED[RUN], found, faults[0]["remedy"]))]


def _start(request: Request, access: idle.Access, secret: str, run: str, inherited: list[Finding]) -> Record:
    has_products = not set(PRECISIONS).isdisjoint(request.parts)
    cublas_path = library.find(cublas.STEM, request.library_folder) if has_products else None
    store.forget()
    store.remove_switches(except_for=secret)

    def record_of(pid: int) -> Record:
        status = processes.status(pid)
        where = (system.boot_id(), store.loaded_driver(), pid, status.started if status else "")
        return Record(asdict(request), [run], time.time(), *where, inherited=inherited)

    return _detach(lambda: Supervisor(request, access.gpus, cublas_path).run(), record_of)


def _detach(work: Callable[[], None], record_of: Callable[[int], Record]) -> Record:
    """The work begins only once its record is stored, so there is never a load that cannot be found and stopped."""
    listen, speak = os.pipe()
    pid = os.fork()
    if not pid:
        try:
            os.setsid()
            os.close(speak)
            if os.read(listen, 1):
                _leave_the_login()
                work()
        except Exception as error:
            _note_crash(error)
        finally:
            os._exit(0)
    try:
        record = record_of(pid)
        store.save(record)
        os.write(speak, b".")
    finally:
        os.close(listen)
        os.close(speak)
    return record


def _leave_the_login() -> None:
    os.chdir("/")
    for descriptor in (0, 1, 2):
        os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)
    os.closerange(3, max(map(int, os.listdir("/proc/self/fd"))) + 1)
    Path("/proc/self/comm").write_text(PROCESS_NAME, encoding="ascii")
    # The guard takes whatever has this open for work on the GPUs, so it sees the test between two steps too.
    with contextlib.suppress(FileNotFoundError):
        os.open("/dev/nvidiactl", os.O_RDONLY)


def _note_crash(error: Exception) -> None:
    outcome = store.load_outcome()
    crash = finding(RUN, "unknown", verdicts.NODE, "", f"the test broke: {error!r}", "Report it as a bug.")
    store.save_outcome({**outcome, "findings": [crash, *outcome.get("findings", ())]})


def _wait(record: Record, seconds: float) -> None:
    deadline_s = time.monotonic() + seconds
    while record.is_running() and time.monotonic() < deadline_s:
        time.sleep(0.1)


def _read(record: Record, run: str) -> tuple[list[Finding], Result]:
    # In this order, since the test stores its result before it ends.
    is_running, outcome = record.is_running(), store.load_outcome()
    result = _nothing("running" if is_running else outcome.get("state", "interrupted"))
    result["started"], result["progress"] = clock.at(record.started_s), outcome.get("progress")
    result["is_resumed"] = record.runs[0] != run
    if is_running:
        return [], result
    result["ended"] = clock.at(outcome.get("ended_s", record.started_s))
    result["gpus"], result["pairs"] = outcome.get("gpus", []), outcome.get("pairs", [])
    silent = finding(RUN, "unknown", verdicts.NODE, "", verdicts.INTERRUPTED, verdicts.AFTER_INTERRUPTION)
    return [*(outcome.get("findings") or [of_kind("interrupted", silent)]), *record.inherited], result


def _collect(record: Record, run: str) -> tuple[list[Finding], Result]:
    stored = store.load()
    if not stored or (stored.pid, stored.started_s) != (record.pid, record.started_s):
        raise GpufleetError("Another run has replaced this test on the node.", "Test one node from one run at a time.")
    findings, result = _read(stored, run)
    if result["state"] != "running":
        stored.collected_by.append(run)
        store.save(stored)
    return findings, result


def _stop(run: str) -> tuple[list[Finding], Result]:
    """Being cancelled is what was asked for here, so only faults are reported."""
    record = store.load()
    is_awaited = record is not None and run in record.runs and run not in record.collected_by
    if not record or not (record.is_running() or is_awaited):
        return [], _nothing("absent")
    store.ask_to_stop()
    _wait(record, _STOP_S)
    if record.is_running():
        os.kill(record.pid, signal.SIGKILL)
        _wait(record, 10)
    if record.is_running():
        raise GpufleetError(f"{PROCESS_NAME} (pid {record.pid}) outlives being killed.", "Reboot the node.")
    findings, result = _collect(record, run)
    return [item for item in findings if item["status"] == "fail"], result
