"""The number formats of the products, and the exact reference for an element of one. No I/O."""

from __future__ import annotations

import math
import operator
import struct
from typing import NamedTuple, Sequence

from .._cuda import cublas


class Format(NamedTuple):
    cuda_type: int
    exponent_bits: int
    fraction_bits: int

    @property
    def size(self) -> int:
        return (1 + self.exponent_bits + self.fraction_bits) // 8


FP32, FP16 = Format(cublas.CUDA_R_32F, 8, 23), Format(cublas.CUDA_R_16F, 5, 10)
BF16, FP8 = Format(cublas.CUDA_R_16BF, 8, 7), Format(cublas.CUDA_R_8F_E4M3, 4, 3)


class Precision(NamedTuple):
    operands: Format
    result: Format
    compute: int
    since_compute_capability: tuple[int, int]
    #: Rounding must never reach it on any GPU. It finds a GPU that is wrong in the same way every time; the
    #: checksums find the finer errors.
    tolerance: float


BY_NAME = {
    "fp32": Precision(FP32, FP32, cublas.CUBLAS_COMPUTE_32F, (5, 0), 2**-12),
    "tf32": Precision(FP32, FP32, cublas.CUBLAS_COMPUTE_32F_FAST_TF32, (8, 0), 2**-7),
    "fp16": Precision(FP16, FP16, cublas.CUBLAS_COMPUTE_32F, (5, 3), 2**-7),
    "fp8": Precision(FP8, BF16, cublas.CUBLAS_COMPUTE_32F, (8, 9), 2**-4),
    "bf16": Precision(BF16, BF16, cublas.CUBLAS_COMPUTE_32F, (8, 0), 2**-5),
}


def _fp8(byte: int) -> float:
    """E4M3 has no infinity, and one NaN of each sign."""
    exponent, fraction = byte >> 3 & 15, byte & 7
    if (exponent, fraction) == (15, 7):
        return math.nan
    size = math.ldexp(8 + fraction, exponent - 10) if exponent else math.ldexp(fraction, -9)
    return -size if byte >> 7 else size


_FP8_VALUES = [_fp8(byte) for byte in range(256)]


def decode(data: bytes, form: Format) -> Sequence[float]:
    if form == FP8:
        return [_FP8_VALUES[byte] for byte in data]
    if form == BF16:
        widened = bytearray(2 * len(data))
        widened[2::4], widened[3::4] = data[0::2], data[1::2]
        return decode(bytes(widened), FP32)
    return struct.unpack(f"<{len(data) // form.size}{'e' if form == FP16 else 'f'}", data)


def error(found: float, left: Sequence[float], right: Sequence[float]) -> float:
    """How far `found` is from the rows' dot product, relative to that and to the usual size of such a product.

    A double holds each product exactly, and fsum rounds only once. Rows of zeros would prove nothing, and never pass.
    """
    usual = math.hypot(*left) * math.hypot(*right) / math.sqrt(len(left))
    if not (usual and math.isfinite(usual) and math.isfinite(found)):
        return math.inf
    exact = math.fsum(map(operator.mul, left, right))
    return abs(found - exact) / (abs(exact) + usual)
