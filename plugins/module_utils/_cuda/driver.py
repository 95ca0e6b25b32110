"""The CUDA driver API, under the names that cuda.h gives the exported symbols. Pointers and handles are ints.

Use it only in a process of its own: a call can hang for good, and a GPU is freed only when the process ends.
"""

from __future__ import annotations

import ctypes
from ctypes import POINTER, byref, c_char_p, c_float, c_int, c_size_t, c_uint, c_uint64, c_void_p
from typing import Any, Sequence

from .library import CallError, Library, Signatures

CUDA_ERROR_OUT_OF_MEMORY = 2
CUDA_ERROR_NOT_READY = 600
CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT = 16
CU_DEVICE_ATTRIBUTE_INTEGRATED = 18
CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR = 75
CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR = 76
CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES = 100
CU_EVENT_BLOCKING_SYNC = 1
CU_STREAM_DEFAULT = 0

_HANDLE, _MADE, _ADDRESS = c_void_p, POINTER(c_void_p), c_uint64
SIGNATURES: Signatures = {
    "cuInit": (c_int, c_uint),
    "cuDeviceGetCount": (c_int, POINTER(c_int)),
    "cuDeviceGet": (c_int, POINTER(c_int), c_int),
    "cuDeviceGetPCIBusId": (c_int, c_char_p, c_int, c_int),
    "cuDeviceGetAttribute": (c_int, POINTER(c_int), c_int, c_int),
    "cuDeviceCanAccessPeer": (c_int, POINTER(c_int), c_int, c_int),
    "cuDevicePrimaryCtxRetain": (c_int, _MADE, c_int),
    "cuCtxSetCurrent": (c_int, _HANDLE),
    "cuCtxSynchronize": (c_int,),
    "cuCtxEnablePeerAccess": (c_int, _HANDLE, c_uint),
    "cuCtxDisablePeerAccess": (c_int, _HANDLE),
    "cuMemGetInfo_v2": (c_int, POINTER(c_size_t), POINTER(c_size_t)),
    "cuMemAlloc_v2": (c_int, POINTER(_ADDRESS), c_size_t),
    "cuMemFree_v2": (c_int, _ADDRESS),
    "cuMemHostAlloc": (c_int, _MADE, c_size_t, c_uint),
    "cuMemFreeHost": (c_int, c_void_p),
    "cuMemsetD32Async": (c_int, _ADDRESS, c_uint, c_size_t, _HANDLE),
    "cuMemcpyHtoDAsync_v2": (c_int, _ADDRESS, c_void_p, c_size_t, _HANDLE),
    "cuMemcpyDtoHAsync_v2": (c_int, c_void_p, _ADDRESS, c_size_t, _HANDLE),
    "cuMemcpyDtoDAsync_v2": (c_int, _ADDRESS, _ADDRESS, c_size_t, _HANDLE),
    "cuMemcpyPeerAsync": (c_int, _ADDRESS, _HANDLE, _ADDRESS, _HANDLE, c_size_t, _HANDLE),
    "cuStreamCreate": (c_int, _MADE, c_uint),
    "cuStreamQuery": (c_int, _HANDLE),
    "cuStreamSynchronize": (c_int, _HANDLE),
    "cuEventCreate": (c_int, _MADE, c_uint),
    "cuEventRecord": (c_int, _HANDLE, _HANDLE),
    "cuEventSynchronize": (c_int, _HANDLE),
    "cuEventElapsedTime": (c_int, POINTER(c_float), _HANDLE, _HANDLE),
    "cuModuleLoadData": (c_int, _MADE, c_void_p),
    "cuModuleGetFunction": (c_int, _MADE, _HANDLE, c_char_p),
    "cuLaunchKernel": (c_int, _HANDLE, *[c_uint] * 7, _HANDLE, _MADE, _MADE),
}


def devices() -> list[Device]:
    """Starts CUDA, and gives the GPUs of CUDA_VISIBLE_DEVICES in that order, each with a context and a stream."""
    cuda = Library("libcuda.so.1", SIGNATURES)
    cuda("cuInit", 0)
    return [Device(cuda, cuda.number("cuDeviceGet", ordinal)) for ordinal in range(cuda.number("cuDeviceGetCount"))]


class Device:
    """All work is queued on `stream`. With several GPUs in one thread, call `use` before turning to this one."""

    def __init__(self, cuda: Library, number: int) -> None:
        self.cuda, self.number = cuda, number
        self.context = cuda.handle("cuDevicePrimaryCtxRetain", number)
        self.use()
        self.stream = cuda.handle("cuStreamCreate", CU_STREAM_DEFAULT)
        self._start, self._end = (cuda.handle("cuEventCreate", CU_EVENT_BLOCKING_SYNC) for _event in range(2))

    def use(self) -> None:
        self.cuda("cuCtxSetCurrent", self.context)

    def pci_address(self) -> str:
        """As sysfs spells it."""
        text = ctypes.create_string_buffer(32)
        self.cuda("cuDeviceGetPCIBusId", text, len(text), self.number)
        domain, _colon, rest = text.value.decode().lower().partition(":")
        return f"{int(domain, 16):04x}:{rest}"

    def attribute(self, attribute: int) -> int:
        return self.cuda.number("cuDeviceGetAttribute", attribute, self.number)

    def compute_capability(self) -> tuple[int, int]:
        major = self.attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)
        return major, self.attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)

    def free_bytes(self) -> int:
        free, total = c_size_t(), c_size_t()
        self.cuda("cuMemGetInfo_v2", byref(free), byref(total))
        return free.value

    def allocate(self, size: int) -> int:
        address = _ADDRESS()
        self.cuda("cuMemAlloc_v2", byref(address), size)
        return address.value

    def free(self, address: int) -> None:
        self.cuda("cuMemFree_v2", address)

    def allocate_pinned(self, size: int) -> int:
        """Memory of the host."""
        return self.cuda.handle("cuMemHostAlloc", size, 0)

    def set_words(self, address: int, word: int, count: int) -> None:
        """Queues writing a 32-bit word `count` times."""
        self.cuda("cuMemsetD32Async", address, word, count, self.stream)

    def copy(self, direction: str, target: int, source: int, size: int) -> None:
        """Queues a copy: HtoD, DtoH or DtoD."""
        self.cuda(f"cuMemcpy{direction}Async_v2", target, source, size, self.stream)

    def write(self, address: int, data: bytes) -> None:
        self.cuda("cuMemcpyHtoDAsync_v2", address, data, len(data), self.stream)
        self.wait()

    def read(self, address: int, size: int) -> bytes:
        """After all queued work."""
        data = ctypes.create_string_buffer(size)
        self.cuda("cuMemcpyDtoHAsync_v2", data, address, size, self.stream)
        self.wait()
        return data.raw

    def wait(self) -> None:
        self.cuda("cuStreamSynchronize", self.stream)

    def is_idle(self) -> bool:
        """Whether all queued work is done. It does not wait."""
        code = self.cuda.unchecked("cuStreamQuery", self.stream)
        if code not in (0, CUDA_ERROR_NOT_READY):
            raise CallError("cuStreamQuery", code)
        return not code

    def start_timer(self) -> None:
        self.cuda("cuEventRecord", self._start, self.stream)

    def elapsed_s(self) -> float:
        """Sleeps until the work since `start_timer` is done. By the GPU's clock, which a busy host does not disturb."""
        elapsed_ms = c_float()
        self.cuda("cuEventRecord", self._end, self.stream)
        self.cuda("cuEventSynchronize", self._end)
        self.cuda("cuEventElapsedTime", byref(elapsed_ms), self._start, self._end)
        return elapsed_ms.value / 1000

    def compile(self, ptx: bytes, names: Sequence[str]) -> dict[str, int]:
        """The kernels, by name. The driver itself compiles PTX."""
        module = self.cuda.handle("cuModuleLoadData", ptx)
        return {name: self.cuda.handle("cuModuleGetFunction", module, name.encode()) for name in names}

    def launch(self, kernel: int, blocks: int, threads: int, *arguments: Any) -> None:
        """Each argument is a ctypes value of the parameter's type."""
        pointers = (c_void_p * len(arguments))(*map(ctypes.addressof, arguments))
        self.cuda("cuLaunchKernel", kernel, blocks, 1, 1, threads, 1, 1, 0, self.stream, pointers, None)
