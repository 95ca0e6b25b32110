"""Faults that only an all-reduce meets."""

from . import nccl
from .faults import CURES, _clear, _set, fault


@fault
def nccl_hang() -> None:
    """Every all-reduce with other nodes hangs."""
    _set("nccl-hang")


@fault
def nccl_slow() -> None:
    """Every all-reduce with other nodes runs at 70% of its speed."""
    _set("nccl-slow")


@fault
def nccl_wrong_sum() -> None:
    """A bit flips in what the node sends to an all-reduce with other nodes."""
    _set("nccl-wrong-sum")


@fault
def nccl_no_verbs() -> None:
    """NCCL cannot open the RDMA adapters, and falls back to sockets."""
    _set("nccl-no-verbs")


def _cure() -> None:
    for name in (*nccl.FAULTS, "nccl-no-verbs"):
        _clear(name)


CURES.append(_cure)
