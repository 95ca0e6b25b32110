"""A process that does the supervisor's steps on one GPU, or the copies between several, and dies with it."""

from __future__ import annotations

import contextlib
import ctypes
import os
import resource
import signal
import time
from multiprocessing.connection import Connection, Pipe
from typing import NamedTuple, Sequence

from .._cuda import cublas, driver
from .._cuda.library import CallError
from .._cuda_check.codes import SEE_XID, explain
from . import copies, memory, precisions, products
from .kernels import Kernels
from .model import HOST_COPIES, MEMORY, PEER_COPIES
from .report import Hardware, Report, Reports

START = "start"
#: Of prctl(2).
_PR_SET_PDEATHSIG = 1
#: The login's settings of CUDA would make one node compute unlike the others.
_FOREIGN_SETTINGS = ("CUDA_", "CUBLAS", "NVIDIA_TF32_OVERRIDE")


class Start(NamedTuple):
    """The first order. CUDA then leaves the other GPUs alone, a hung one among them."""

    uuids: Sequence[str]
    #: As in 0-55,112-167. Pinned memory then comes from the GPU's own NUMA node.
    cpus: str = ""
    cublas_path: str | None = None
    seed: int = 0
    part: str = START


class Step(NamedTuple):
    part: str
    seconds: float


class Worker:
    """The supervisor's end. Make every one before starting a thread, since this forks."""

    def __init__(self) -> None:
        self.connection, theirs = Pipe()
        supervisor, self.pid = os.getpid(), os.fork()
        if not self.pid:
            try:
                _serve(theirs, supervisor)
            finally:
                os._exit(0)
        theirs.close()
        self.is_busy, self.heard_s = False, 0.0
        self._status: int | None = None

    def order(self, order: Start | Step) -> None:
        self.is_busy, self.heard_s = True, time.monotonic()
        # That it has died shows when it is listened to.
        with contextlib.suppress(OSError):
            self.connection.send(order)

    def listen(self) -> Report:
        try:
            report: Report = self.connection.recv()
        except (EOFError, OSError):
            self.has_ended(wait_s=1)
            was_signalled = self._status is not None and os.WIFSIGNALED(self._status)
            how = f"was ended by signal {os.WTERMSIG(self._status or 0)}" if was_signalled else "has ended"
            report = Report(error=(f"the test's process {how}", SEE_XID))
        self.is_busy, self.heard_s = not (report.is_last or report.error), time.monotonic()
        return report

    def kill(self) -> None:
        self.is_busy = False
        if self._status is None:
            os.kill(self.pid, signal.SIGKILL)

    def has_ended(self, wait_s: float = 0) -> bool:
        """A process that is stuck in the driver outlives being killed."""
        deadline_s = time.monotonic() + wait_s
        while self._status is None:
            pid, status = os.waitpid(self.pid, os.WNOHANG)
            if pid:
                self._status = status
            elif time.monotonic() >= deadline_s:
                return False
            else:
                time.sleep(0.02)
        return True


def _serve(connection: Connection, supervisor: int) -> None:
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
    if os.getppid() != supervisor:
        return
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    # If the host runs out of memory, the test is the first to go.
    with contextlib.suppress(OSError), open("/proc/self/oom_score_adj", "w", encoding="ascii") as file:
        file.write("1000")
    try:
        session = _Session(connection.recv())
        connection.send(Report(hardware=session.hardware, is_last=True))
        while True:
            for report in session.run(connection.recv()):
                connection.send(report)
            connection.send(Report(is_last=True))
    except CallError as error:
        connection.send(Report(error=_explain(error)))
    except Exception as error:
        connection.send(Report(error=(f"the test broke: {error!r}", "Check the node's libcuda and its Python.")))


def _explain(error: CallError) -> tuple[str, str]:
    if error.function.startswith("cublas"):
        return str(error), SEE_XID
    if error.code == driver.CUDA_ERROR_OUT_OF_MEMORY:
        return f"{error.function} found no free memory", "The test needs 2 GiB. See in `nvidia-smi` what holds it."
    return explain(error.function, error.code)


class _Session:
    def __init__(self, start: Start) -> None:
        for name in [name for name in os.environ if name.startswith(_FOREIGN_SETTINGS)]:
            del os.environ[name]
        os.environ.update(CUDA_VISIBLE_DEVICES=",".join(start.uuids), CUDA_CACHE_DISABLE="1")
        # A cgroup may forbid these CPUs.
        with contextlib.suppress(OSError, ValueError):
            spans = [span.split("-") for span in start.cpus.split(",")]
            os.sched_setaffinity(0, [cpu for span in spans for cpu in range(int(span[0]), int(span[-1]) + 1)])
        self._seed, self._gpus = start.seed, []
        for device in driver.devices():
            device.use()
            self._gpus.append(Kernels(device))
        if len(self._gpus) != len(start.uuids):
            raise OSError(f"CUDA finds {len(self._gpus)} of {len(start.uuids)} GPUs")
        self._cublas, self._without_cublas = None, f"{cublas.STEM} is not installed"
        try:
            self._cublas = cublas.Cublas(start.cublas_path) if start.cublas_path else None
        except (OSError, CallError) as error:
            self._without_cublas = f"{start.cublas_path} does not start: {error}"
        device = self._gpus[-1].device
        capability = device.compute_capability()
        self.hardware = Hardware(
            [name for name, item in precisions.BY_NAME.items() if capability >= item.since_compute_capability],
            device.attribute(driver.CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
            self._cublas.version() if self._cublas else None,
        )

    def run(self, step: Step) -> Reports:
        if step.part == PEER_COPIES:
            return copies.between_gpus(self._gpus, step.seconds)
        [kernels] = self._gpus
        if step.part == MEMORY:
            return memory.run(kernels, step.seconds)
        if step.part == HOST_COPIES:
            return copies.with_host(kernels, step.seconds)
        if not self._cublas:
            return iter([Report(obstacle=self._without_cublas)])
        return products.run(kernels, self._cublas, step.part, step.seconds, self._seed)
