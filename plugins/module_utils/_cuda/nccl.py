"""The part of NCCL's API that an all-reduce needs, under the names of nccl.h."""

from __future__ import annotations

from ctypes import POINTER, Structure, c_char, c_char_p, c_int, c_size_t, c_void_p

from .library import Signatures

NCCL_UNIQUE_ID_BYTES = 128
ncclRemoteError = 6
ncclSum = 0
ncclUint32 = 3


class UniqueId(Structure):
    """Passed by value. It holds zero bytes, so copy it with `bytes` and `from_buffer_copy`, never by its field."""

    _fields_ = (("internal", c_char * NCCL_UNIQUE_ID_BYTES),)


STRUCTURES = {"ncclUniqueId": UniqueId}
_COMMUNICATOR = c_void_p
SIGNATURES: Signatures = {
    "ncclGetErrorString": (c_char_p, c_int),
    "ncclGetUniqueId": (c_int, POINTER(UniqueId)),
    "ncclGroupStart": (c_int,),
    "ncclGroupEnd": (c_int,),
    "ncclCommInitRank": (c_int, POINTER(_COMMUNICATOR), c_int, UniqueId, c_int),
    "ncclAllReduce": (c_int, c_void_p, c_void_p, c_size_t, c_int, c_int, _COMMUNICATOR, c_void_p),
    "ncclCommGetAsyncError": (c_int, _COMMUNICATOR, POINTER(c_int)),
    "ncclCommAbort": (c_int, _COMMUNICATOR),
    "ncclCommDestroy": (c_int, _COMMUNICATOR),
}
