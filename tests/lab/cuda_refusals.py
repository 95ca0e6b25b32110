"""Misuses of libcuda and cuBLASLt, with the real libraries' answers. One test holds the stand-ins to them."""

from ctypes import CDLL, addressof, byref, c_float, c_int, c_size_t, c_uint64, c_void_p, create_string_buffer

EXPECTED = {
    "count before cuInit": 3,
    "no such device": 101,
    "allocation without a context": 201,
    "empty allocation": 1,
    "more than the GPU has": 2,
    "copy past the end": 1,
    "free within an allocation": 1,
    "second free": 1,
    "event that was not recorded": 400,
    "no such kernel": 500,
    "too many threads": 1,
    "peer that was not enabled": 705,
    "attribute of another size": 7,
    "preference of another size": 7,
}
_PTX = b".version 6.0\n.target sm_50\n.address_size 64\n.visible .entry scramble(.param .u64 a, .param .u64 b) {ret;}"


def answers(libcuda: str, libcublas: str) -> dict[str, int]:
    """Call it in a process that has not used CUDA."""
    cuda, cublas, number, found = CDLL(libcuda), CDLL(libcublas), c_int(), {}
    context, event, module, kernel, operation, preference = (c_void_p() for _handle in range(6))
    address, size = c_uint64(), c_size_t(4096)
    found["count before cuInit"] = cuda.cuDeviceGetCount(byref(number))
    assert cuda.cuInit(0) == 0
    found["no such device"] = cuda.cuDeviceGet(byref(number), 99)
    found["allocation without a context"] = cuda.cuMemAlloc_v2(byref(address), size)
    assert cuda.cuDevicePrimaryCtxRetain(byref(context), 0) == cuda.cuCtxSetCurrent(context) == 0
    found["empty allocation"] = cuda.cuMemAlloc_v2(byref(address), c_size_t(0))
    found["more than the GPU has"] = cuda.cuMemAlloc_v2(byref(address), c_size_t(2**39))
    assert cuda.cuMemAlloc_v2(byref(address), size) == 0
    found["copy past the end"] = cuda.cuMemcpyDtoHAsync_v2(create_string_buffer(8192), address, c_size_t(8192), None)
    found["free within an allocation"] = cuda.cuMemFree_v2(c_uint64(address.value + 16))
    assert cuda.cuMemFree_v2(address) == 0
    found["second free"] = cuda.cuMemFree_v2(address)
    assert cuda.cuEventCreate(byref(event), 0) == 0
    found["event that was not recorded"] = cuda.cuEventElapsedTime(byref(c_float()), event, event)
    assert cuda.cuModuleLoadData(byref(module), _PTX) == 0
    found["no such kernel"] = cuda.cuModuleGetFunction(byref(kernel), module, b"write_pattern")
    assert cuda.cuModuleGetFunction(byref(kernel), module, b"scramble") == 0
    parameters = (c_void_p * 2)(*[addressof(address)] * 2)
    found["too many threads"] = cuda.cuLaunchKernel(kernel, 1, 1, 1, 2048, 1, 1, 0, None, parameters, None)
    found["peer that was not enabled"] = cuda.cuCtxDisablePeerAccess(context)
    assert cublas.cublasLtMatmulDescCreate(byref(operation), 68, 0) == 0
    found["attribute of another size"] = cublas.cublasLtMatmulDescSetAttribute(operation, 3, byref(size), c_size_t(8))
    assert cublas.cublasLtMatmulPreferenceCreate(byref(preference)) == 0
    set_preference = cublas.cublasLtMatmulPreferenceSetAttribute
    found["preference of another size"] = set_preference(preference, 1, byref(size), c_size_t(4))
    return found
