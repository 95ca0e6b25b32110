"""Multiplies the same two random matrices again and again, and compares every product with the first."""

from __future__ import annotations

import itertools
import random
import time

from .._cuda import cublas
from .._cuda.library import CallError
from . import precisions
from .kernels import Buffer, Kernels
from .precisions import Precision
from .report import Report, Reports, checked

#: The work of a product grows with the length of the rows, and that of its comparison does not.
SIDE, ROW_BYTES = 8192, 2**16
#: The host looks at the GPU after this much work, and a GPU that is stopped has no more than this queued.
_BATCH_S = 0.25
#: A GPU runs up to a fifth faster until its power limit takes hold, so this share of the time is not measured.
_WARM_UP = 1 / 3
_SAMPLED_ROWS = 3


def run(kernels: Kernels, library: cublas.Cublas, name: str, seconds: float, seed: int) -> Reports:
    device, precision, began_s = kernels.device, precisions.BY_NAME[name], time.monotonic()
    depth, form = ROW_BYTES // precision.operands.size, precision.operands
    workspace = kernels.allocate(cublas.WORKSPACE_BYTES)
    try:
        types = cublas.Types(form.cuda_type, precision.result.cuda_type, precision.compute)
        product = cublas.Product(library, device, types, SIDE, depth, workspace.address)
    except CallError as error:
        device.free(workspace.address)
        yield Report(obstacle=f"cuBLAS {library.version()} has no such product for this GPU ({error})")
        return
    left, right = (kernels.allocate(SIDE * ROW_BYTES) for _operand in range(2))
    first, latest = (kernels.allocate(SIDE * SIDE * precision.result.size) for _result in range(2))
    chance = random.Random(f"{seed} {name}")
    for operand in (left, right):
        kernels.write_numbers(operand, chance.getrandbits(64), form.exponent_bits, form.fraction_bits)
    for result in (first, latest):
        # NaN in every format. Memory may still hold the right answer from an earlier run.
        device.set_words(result.address, 0xFFFFFFFF, result.size // 4)
    product.queue(left.address, right.address, first.address)
    yield Report(checksum=kernels.checksum(first))
    yield _sample(kernels, precision, (left, right, first), chance)

    count, measured, measured_s = 1, 0, 0.0
    for batch in itertools.count():
        is_warm = batch > 0 and time.monotonic() - began_s >= _WARM_UP * seconds
        device.start_timer()
        for _product in range(count):
            product.queue(left.address, right.address, latest.address)
            kernels.compare_and_spoil(latest, first)
        batch_s = device.elapsed_s()
        yield checked(kernels.wrong(), "products differ from the first", count)
        if is_warm:
            measured, measured_s = measured + count, measured_s + batch_s
            if time.monotonic() - began_s >= seconds:
                break
        count = max(int(min(_BATCH_S, seconds / 4) * count / batch_s), 1)
    for buffer in (workspace, left, right, first, latest):
        device.free(buffer.address)
    yield Report(figures={f"{name}_tflops": 2 * SIDE * SIDE * depth * measured / measured_s / 1e12})


def _sample(kernels: Kernels, precision: Precision, matrices: tuple[Buffer, ...], chance: random.Random) -> Report:
    left, right, result = matrices
    read, size = kernels.device.read, precision.result.size
    left_rows, right_rows = (
        {
            row: precisions.decode(read(operand.address + row * ROW_BYTES, ROW_BYTES), precision.operands)
            for row in chance.sample(range(SIDE), _SAMPLED_ROWS)
        }
        for operand in (left, right)
    )
    errors = []
    for row, column in itertools.product(left_rows, right_rows):
        [found] = precisions.decode(read(result.address + (row + column * SIDE) * size, size), precision.result)
        errors.append(precisions.error(found, left_rows[row], right_rows[column]))
    wrong = [error for error in errors if error > precision.tolerance]
    detail = f"sampled elements are off the exact reference by up to {max(errors):.1%}"
    return Report(wrong=len(wrong), detail=detail if wrong else "")
