"""Writes patterns over nearly all of a GPU's free memory and reads them back, and times copies within it."""

from __future__ import annotations

import random
import re
import statistics
import time

from .._core.files import peek
from .._cuda import driver
from .._cuda.library import CallError
from .kernels import ALL_BITS, Buffer, Kernels, Pattern
from .report import Report, Reports, checked

MIB = 2**20
LEAST_SHARE = 0.9
#: Far above any GPU's L2 cache. Smaller pieces fill what is left.
_PIECE, _SMALLEST_PIECE = 1024 * MIB, 32 * MIB
#: For the driver's own needs while the test runs.
_LEFT_FREE = 512 * MIB
#: Where the host can use the GPU's memory too, as on a GH200, and where the two have only one, as on a DGX Spark.
_SHARE_OF_SHARED, _LEFT_TO_THE_HOST = 0.92, 8192 * MIB
_ALTERNATING = 0x5555555555555555


def budget(device: driver.Device) -> tuple[int, int]:
    """The bytes that are free, and those to test."""
    free = device.free_bytes()
    is_integrated = device.attribute(driver.CU_DEVICE_ATTRIBUTE_INTEGRATED)
    if is_integrated:
        available = re.search(r"(?m)^MemAvailable: *([0-9]+) kB", peek("/proc/meminfo"))
        free = max(min(free, int(available[1]) * 1024 - _LEFT_TO_THE_HOST), 0) if available else 0
    if is_integrated or device.attribute(driver.CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES):
        return free, int(free * _SHARE_OF_SHARED)
    return free, free - min(_LEFT_FREE, free // 20)


def run(kernels: Kernels, seconds: float) -> Reports:
    began_s, (free, wanted) = time.monotonic(), budget(kernels.device)
    pieces: list[Buffer] = []
    size = _PIECE if wanted >= 2 * _PIECE else _PIECE // 4
    while size >= _SMALLEST_PIECE:
        piece = _allocate(kernels, size) if size <= wanted else None
        if piece:
            pieces.append(piece)
            wanted -= size
            yield Report()
        else:
            size //= 2
    tested = sum(piece.size for piece in pieces)
    yield Report(memory_mib=(free // MIB, tested // MIB))
    if tested < LEAST_SHARE * free or len(pieces) < 2:
        yield Report(obstacle=f"only {tested // MIB} of {free // MIB} MiB of free memory could be had")
    rates: list[float] = []
    while len(pieces) >= 2 and (len(rates) < 2 or time.monotonic() - began_s < seconds):
        yield from _round(kernels, pieces, rates)
    for piece in pieces:
        kernels.device.free(piece.address)
    if rates:
        yield Report(figures={"memory_gbytes_per_s": statistics.median(rates[1:])})


def _allocate(kernels: Kernels, size: int) -> Buffer | None:
    try:
        return kernels.allocate(size)
    except CallError as error:
        if error.code != driver.CUDA_ERROR_OUT_OF_MEMORY:
            raise
        return None


def _round(kernels: Kernels, pieces: list[Buffer], rates: list[float]) -> Reports:
    """All is written before any is read, so no cache answers, and two addresses of one cell show."""
    device, starts = kernels.device, [random.getrandbits(64) for _piece in pieces]
    for name, keep, flip in (
        ("zeros", 0, 0),
        ("ones", 0, ALL_BITS),
        ("alternating bits", 0, _ALTERNATING),
        ("alternating bits", 0, ALL_BITS - _ALTERNATING),
        ("random data", ALL_BITS, ALL_BITS),
        ("random data", ALL_BITS, 0),
    ):
        device.start_timer()
        for action in (kernels.write_pattern, kernels.check_pattern):
            for piece, start in zip(pieces, starts):
                action(piece, Pattern(start, keep, flip))
        # Unlike a read, this waits without keeping a core busy.
        device.elapsed_s()
        yield checked(kernels.wrong(), f"{name} came back changed")

    pairs = [pair for pair in zip(pieces[0::2], pieces[1::2], starts[0::2]) if pair[1].size == pieces[1].size]
    device.start_timer()
    for source, target, _start in pairs:
        device.copy("DtoD", target.address, source.address, target.size)
    rates.append(2 * len(pairs) * pieces[1].size / device.elapsed_s() / 1e9)
    for _source, target, start in pairs:
        kernels.check_pattern(target, Pattern(start))
    yield checked(kernels.wrong(), "a copy within the GPU came out changed")
