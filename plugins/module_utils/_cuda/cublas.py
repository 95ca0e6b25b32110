"""Matrix products through cuBLASLt, the part of cuBLAS that has every precision. The names are those of cublasLt.h."""

from __future__ import annotations

import ctypes
from ctypes import POINTER, byref, c_float, c_int, c_int64, c_size_t, c_uint32, c_uint64, c_void_p
from typing import NamedTuple

from .driver import Device
from .library import CallError, Library, Signatures

STEM = "libcublasLt"

CUDA_R_32F = 0
CUDA_R_16F = 2
CUDA_R_16BF = 14
CUDA_R_8F_E4M3 = 28
CUBLAS_COMPUTE_32F = 68
CUBLAS_COMPUTE_32F_FAST_TF32 = 77
CUBLAS_OP_T = 1
CUBLAS_STATUS_NOT_SUPPORTED = 15
CUBLASLT_MATMUL_DESC_TRANSA = 3
CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES = 1
CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK = 3
CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE = 2

#: What NVIDIA recommends from Hopper on.
WORKSPACE_BYTES = 32 * 2**20


class Algorithm(ctypes.Structure):
    _fields_ = (("data", c_uint64 * 8),)


class Heuristic(ctypes.Structure):
    _fields_ = (
        ("algo", Algorithm),
        ("workspaceSize", c_size_t),
        ("state", c_int),
        ("wavesCount", c_float),
        ("reserved", c_int * 4),
    )


STRUCTURES = {"cublasLtMatmulAlgo_t": Algorithm, "cublasLtMatmulHeuristicResult_t": Heuristic}
_HANDLE, _MADE = c_void_p, POINTER(c_void_p)
SIGNATURES: Signatures = {
    "cublasLtGetVersion": (c_size_t,),
    "cublasLtCreate": (c_int, _MADE),
    "cublasLtMatmulDescCreate": (c_int, _MADE, c_int, c_int),
    "cublasLtMatmulDescSetAttribute": (c_int, _HANDLE, c_int, c_void_p, c_size_t),
    "cublasLtMatrixLayoutCreate": (c_int, _MADE, c_int, c_uint64, c_uint64, c_int64),
    "cublasLtMatmulPreferenceCreate": (c_int, _MADE),
    "cublasLtMatmulPreferenceSetAttribute": (c_int, _HANDLE, c_int, c_void_p, c_size_t),
    "cublasLtMatmulAlgoGetHeuristic": (c_int, *[_HANDLE] * 7, c_int, POINTER(Heuristic), POINTER(c_int)),
    "cublasLtMatmul": (c_int, *[c_void_p] * 12, POINTER(Algorithm), c_void_p, c_size_t, _HANDLE),
}


class Types(NamedTuple):
    operands: int
    result: int
    compute: int


class Cublas:
    def __init__(self, path: str) -> None:
        self.call = Library(path, SIGNATURES)
        self.handle = self.call.handle("cublasLtCreate")

    def version(self) -> str:
        number = self.call.unchecked("cublasLtGetVersion")
        return f"{number // 10000}.{number // 100 % 100}.{number % 100}"


class Product:
    """Element `i + j * side` of the result is the dot product of row i of the left operand and row j of the right.

    Each operand has `side` rows of `depth` adjacent numbers, which is the one layout that fp8 allows everywhere.
    """

    def __init__(self, cublas: Cublas, device: Device, types: Types, side: int, depth: int, workspace: int) -> None:
        self._cublas, self._device, self._workspace, call = cublas, device, workspace, cublas.call
        self._operation = call.handle("cublasLtMatmulDescCreate", types.compute, CUDA_R_32F)
        self._set("cublasLtMatmulDescSetAttribute", self._operation, CUBLASLT_MATMUL_DESC_TRANSA, c_int(CUBLAS_OP_T))
        self._operand = call.handle("cublasLtMatrixLayoutCreate", types.operands, depth, side, depth)
        self._result = call.handle("cublasLtMatrixLayoutCreate", types.result, side, side, side)
        self._choice = self._choose()

    def _set(self, function: str, handle: int, attribute: int, value: c_int | c_uint32 | c_uint64) -> None:
        self._cublas.call(function, handle, attribute, byref(value), ctypes.sizeof(value))

    def _choose(self) -> Heuristic:
        """The library's first choice, never the fastest in a trial: like GPUs must add in the same order."""
        call, choice, count = self._cublas.call, Heuristic(), c_int()
        preference = call.handle("cublasLtMatmulPreferenceCreate")
        for attribute, value in (
            (CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, c_uint64(WORKSPACE_BYTES)),
            (CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, c_uint32(CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE)),
        ):
            self._set("cublasLtMatmulPreferenceSetAttribute", preference, attribute, value)
        layouts = (self._operand, self._operand, self._result, self._result)
        function = "cublasLtMatmulAlgoGetHeuristic"
        call(function, self._cublas.handle, self._operation, *layouts, preference, 1, byref(choice), byref(count))
        if not count.value:
            raise CallError(function, CUBLAS_STATUS_NOT_SUPPORTED)
        return choice

    def queue(self, left: int, right: int, result: int) -> None:
        self._cublas.call(
            "cublasLtMatmul",
            *(self._cublas.handle, self._operation),
            *(byref(c_float(1)), left, self._operand, right, self._operand),
            *(byref(c_float(0)), result, self._result, result, self._result),
            *(byref(self._choice.algo), self._workspace, WORKSPACE_BYTES, self._device.stream),
        )
