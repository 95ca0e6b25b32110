"""Times copies between a GPU and the host, and between GPUs. New random data each round is checked where it arrives."""

from __future__ import annotations

import itertools
import random
import statistics
import time
from typing import Iterator, Sequence

from .kernels import Buffer, Kernels, Pattern
from .report import Copied, Report, Reports, checked

_BYTES = 128 * 2**20
_COPIES_PER_ROUND = 4
#: The first is not measured, since it wakes the link.
_LEAST_ROUNDS = 4


def _rounds(seconds: float) -> Iterator[Pattern]:
    began_s = time.monotonic()
    for done in itertools.count():
        if done >= _LEAST_ROUNDS and time.monotonic() - began_s >= seconds:
            return
        yield Pattern(random.getrandbits(64))


def _gbytes_per_s(times_s: Sequence[float]) -> float:
    return _COPIES_PER_ROUND * _BYTES / statistics.median(times_s[1:]) / 1e9


def with_host(kernels: Kernels, seconds: float) -> Reports:
    device = kernels.device
    sent, received, host = kernels.allocate(_BYTES), kernels.allocate(_BYTES), device.allocate_pinned(_BYTES)
    times_s: dict[str, list[float]] = {"DtoH": [], "HtoD": []}
    for pattern in _rounds(seconds):
        kernels.write_pattern(sent, pattern)
        for direction, target, source in (("DtoH", host, sent.address), ("HtoD", received.address, host)):
            device.start_timer()
            for _copy in range(_COPIES_PER_ROUND):
                device.copy(direction, target, source, _BYTES)
            times_s[direction].append(device.elapsed_s())
        kernels.check_pattern(received, pattern)
        yield checked(kernels.wrong(), "data that was copied to the host and back came back changed")
    device.cuda("cuMemFreeHost", host)
    device.free(sent.address)
    device.free(received.address)
    down, up = map(_gbytes_per_s, times_s.values())
    yield Report(figures={"device_to_host_gbytes_per_s": down, "host_to_device_gbytes_per_s": up})


def between_gpus(gpus: Sequence[Kernels], seconds: float) -> Reports:
    """One pair and one direction at a time, so that each figure is that of one path."""
    ends = []
    for kernels in gpus:
        kernels.device.use()
        ends.append((kernels, kernels.allocate(_BYTES)))
    pairs = list(itertools.permutations(ends, 2))
    for source, target in pairs:
        yield from _pair(*source, *target, seconds / len(pairs))


def _pair(sender: Kernels, sent: Buffer, receiver: Kernels, received: Buffer, seconds: float) -> Reports:
    source, target, cuda = sender.device, receiver.device, sender.device.cuda
    yield Report(pair=(source.pci_address(), target.pci_address()))
    both_ways = ((source, target), (target, source))
    is_direct = all(cuda.number("cuDeviceCanAccessPeer", one.number, other.number) for one, other in both_ways)
    mappings = both_ways if is_direct else ()
    for one, other in mappings:
        one.use()
        cuda("cuCtxEnablePeerAccess", other.context, 0)
    times_s, wrong = [], 0
    for pattern in _rounds(seconds):
        source.use()
        sender.write_pattern(sent, pattern)
        source.start_timer()
        for _copy in range(_COPIES_PER_ROUND):
            ends = (received.address, target.context, sent.address, source.context)
            cuda("cuMemcpyPeerAsync", *ends, _BYTES, source.stream)
        times_s.append(source.elapsed_s())
        target.use()
        receiver.check_pattern(received, pattern)
        wrong += receiver.wrong().words
        yield Report()
    # Without an NVSwitch, a GPU can have only eight peers at a time.
    for one, other in mappings:
        one.use()
        cuda("cuCtxDisablePeerAccess", other.context)
    yield Report(copied=Copied(is_direct, _gbytes_per_s(times_s), wrong))
