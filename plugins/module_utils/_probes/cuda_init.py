"""Whether CUDA starts. `cuInit` makes no context and takes no GPU memory, so it is safe beside a running job."""

from __future__ import annotations

import sys
from typing import TypedDict

from .._core.runner import run

#: CUDA_ERROR_SYSTEM_NOT_READY and CUDA_ERROR_NO_DEVICE in cuda.h.
SYSTEM_NOT_READY, NO_DEVICE = 802, 100

_CHILD = """
import ctypes, os
os.environ.pop("CUDA_VISIBLE_DEVICES", None)
print(ctypes.CDLL("libcuda.so.1").cuInit(0))
"""


class CudaInit(TypedDict):
    #: What cuInit returned; None if it could not be called, or did not return.
    code: int | None
    message: str


def probe(timeout_s: float) -> CudaInit:
    result = run([sys.executable, "-IS", "-c", _CHILD], timeout_s)
    if result.ok and result.stdout.strip().isdigit():
        return CudaInit(code=int(result.stdout), message=f"cuInit returned {int(result.stdout)}")
    return CudaInit(code=None, message=" ".join(result.describe(lines=1).split()))
