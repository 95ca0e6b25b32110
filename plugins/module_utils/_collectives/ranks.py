"""Runs a node's ranks, one for each GPU. It takes over its process, which is to end when it returns.

One thread drives all GPUs, so each call that waits for other ranks is made between ncclGroupStart and ncclGroupEnd.
"""

from __future__ import annotations

import os
import signal
import time
from ctypes import byref, c_float, c_int, c_uint, c_uint64, c_void_p
from typing import Callable, Sequence

from .._core.errors import GpufleetError
from .._cuda import driver, library, nccl
from .._cuda.library import CallError, Library
from .._cuda_check.codes import explain
from . import addends
from .share import Progress, Share

#: The first sums make NCCL's connections. The first of the next batch only brings the ranks into step.
_WARM_UPS, _TIMED = 2, 10
_BLOCKS, _THREADS = 2048, 256
_POLL_S = 0.002


class _Rank:
    def __init__(self, device: driver.Device, number: int, size_bytes: int) -> None:
        self.device, self.number, self.communicator = device, number, c_void_p()
        self.elements = size_bytes // addends.WORD_BYTES
        device.use()
        self._kernels = device.compile(addends.PTX, addends.KERNELS)
        self.addend, self.total, self._counter = (device.allocate(size) for size in (size_bytes, size_bytes, 8))
        device.set_words(self._counter, 0, 2)
        self._checked = 0
        self._marks: list[int] = []

    def write_addend(self, sum_number: int) -> None:
        self._launch("write_addend", self.addend, addends.of_ranks([self.number]).in_sum(sum_number))

    def check_total(self, expected: addends.Pattern) -> None:
        self._launch("count_right_sums", self.total, expected, c_uint64(self._counter))
        self._checked += self.elements

    def _launch(self, kernel: str, buffer: int, pattern: addends.Pattern, *more: c_uint64) -> None:
        self.device.use()
        arguments = (c_uint64(buffer), c_uint(self.elements), *map(c_uint, pattern), *more)
        self.device.launch(self._kernels[kernel], _BLOCKS, _THREADS, *arguments)

    def mark_time(self) -> None:
        self.device.use()
        self._marks.append(self.device.cuda.handle("cuEventCreate", 0))
        self.device.cuda("cuEventRecord", self._marks[-1], self.device.stream)

    def mean_sum_s(self) -> float:
        self.device.use()
        total_ms, elapsed_ms, marks = 0.0, c_float(), self._marks[-2 * _TIMED :]
        for start, end in zip(marks[::2], marks[1::2]):
            self.device.cuda("cuEventElapsedTime", byref(elapsed_ms), start, end)
            total_ms += elapsed_ms.value
        return total_ms / _TIMED / 1000

    def wrong_elements(self) -> int:
        self.device.use()
        return abs(self._checked - int.from_bytes(self.device.read(self._counter, 8), "little"))


def run(share: Share, report: Callable[[Progress], None]) -> None:
    end_within = _alarm(share.lifetime)
    report({"stage": "loading NCCL"})
    path = library.find("libnccl")
    if not path:
        report({"error": "libnccl is not installed", "has_no_library": True})
        return
    api, ranks = Library(path, nccl.SIGNATURES), []
    try:
        unique_id = _unique_id(api, share)
        report({"stage": "starting CUDA", "unique_id": bytes(unique_id).hex()})
        devices = driver.devices()
        named = os.environ.get("CUDA_VISIBLE_DEVICES")
        if named and len(devices) != len(named.split(",")):
            raise GpufleetError(f"CUDA finds {len(devices)} of the node's {len(named.split(','))} GPUs")
        first = share.node_rank * len(devices)
        ranks = [_Rank(device, first + place, share.size_mib * 2**20) for place, device in enumerate(devices)]
        report({"stage": "connecting"})
        _connect(api, ranks, share.nodes * len(ranks), unique_id)
        report({"stage": "summing"})
        total = addends.of_ranks(range(share.nodes * len(ranks)))
        for batch in (range(_WARM_UPS), range(_WARM_UPS, _WARM_UPS + 1 + _TIMED)):
            end_within(share.patience)
            for number in batch:
                _queue_sum(api, ranks, number, total)
            _wait(api, ranks)
            counts = {rank.device.pci_address(): rank.wrong_elements() for rank in ranks}
            report({"wrong_elements": {address: count for address, count in counts.items() if count}})
        report({"stage": "done", "sum_s": max(rank.mean_sum_s() for rank in ranks)})
        # It waits for what other nodes still have to receive from this one.
        closing = "ncclCommDestroy"
    except CallError as error:
        is_remote = error.function.startswith("nccl") and error.code == nccl.ncclRemoteError
        report({"error": _explained(api, error), "is_error_remote": is_remote})
        # It does not wait for sums that will never end.
        closing = "ncclCommAbort"
    end_within(share.patience)
    for rank in (rank for rank in ranks if rank.communicator):
        api.unchecked(closing, rank.communicator)


def _alarm(lifetime_s: int) -> Callable[[int], None]:
    """Has the kernel end the process, even inside a call that hangs. The function returned sets a nearer deadline."""
    deadline = time.monotonic() + lifetime_s

    def end_within(seconds: int) -> None:
        signal.alarm(max(min(seconds, round(deadline - time.monotonic())), 1))

    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    end_within(lifetime_s)
    return end_within


def _unique_id(api: Library, share: Share) -> nccl.UniqueId:
    """Making one starts the thread that all ranks report to, on a port of NCCL's choice.

    NCCL_COMM_ID would spare passing it on, but works only where all nodes are in one subnet, and gives up on a first
    node that starts a minute late.
    """
    if share.unique_id:
        return nccl.UniqueId.from_buffer_copy(bytes.fromhex(share.unique_id))
    made = nccl.UniqueId()
    api("ncclGetUniqueId", byref(made))
    return made


def _connect(api: Library, ranks: Sequence[_Rank], count: int, unique_id: nccl.UniqueId) -> None:
    api("ncclGroupStart")
    for rank in ranks:
        rank.device.use()
        api("ncclCommInitRank", byref(rank.communicator), count, unique_id, rank.number)
    try:
        api("ncclGroupEnd")
    except CallError:
        # Half-made communicators are left to the end of the process.
        for rank in ranks:
            rank.communicator.value = None
        raise


def _queue_sum(api: Library, ranks: Sequence[_Rank], number: int, total: addends.Pattern) -> None:
    for rank in ranks:
        rank.write_addend(number)
        rank.mark_time()
    api("ncclGroupStart")
    for rank in ranks:
        rank.device.use()
        buffers = (rank.addend, rank.total, rank.elements)
        api("ncclAllReduce", *buffers, nccl.ncclUint32, nccl.ncclSum, rank.communicator, rank.device.stream)
    # Only now are the sums on the streams.
    api("ncclGroupEnd")
    for rank in ranks:
        rank.mark_time()
        rank.check_total(total.in_sum(number))


def _wait(api: Library, ranks: Sequence[_Rank]) -> None:
    """A sum whose network has failed never ends, and only ncclCommGetAsyncError tells."""
    state, busy = c_int(), list(ranks)
    while busy:
        time.sleep(_POLL_S)
        for rank in ranks:
            rank.device.use()
            if rank in busy and rank.device.is_idle():
                busy.remove(rank)
            api("ncclCommGetAsyncError", rank.communicator, byref(state))
            if state.value:
                raise CallError("ncclAllReduce", state.value)


def _explained(api: Library, error: CallError) -> str:
    if error.function.startswith("nccl"):
        return f"{error}: {api.unchecked('ncclGetErrorString', error.code).decode(errors='replace')}"
    return explain(error.function, error.code)[0]
