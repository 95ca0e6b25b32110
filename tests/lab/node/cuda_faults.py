"""Faults that only a program that uses the GPUs meets."""

from . import cuda
from .faults import CURES, _clear, _set, fault


@fault
def cuda_wrong_result() -> None:
    """GPU 3 gets one bit of a kernel's result wrong."""
    _set("cuda-wrong-result")


@fault
def cuda_hang() -> None:
    """GPU 1 never finishes its work, until the next boot."""
    _set("cuda-hang", until_reboot=True)


@fault
def cuda_slow_copy() -> None:
    """GPU 5 copies to and from the host at a tenth of the others' speed."""
    _set("cuda-slow-copy")


@fault
def stress_slow_gpu() -> None:
    """GPU 2 multiplies matrices 15% more slowly than the others."""
    _set("stress-slow-gpu")


@fault
def stress_wrong_result() -> None:
    """GPU 3 gets one bit wrong in every seventh matrix product, and nothing else."""
    _set("stress-wrong-result")


@fault
def stress_slow_pair() -> None:
    """GPUs 4 and 5 copy to each other at half speed."""
    _set("stress-slow-pair")


@fault
def stress_overheats() -> None:
    """GPU 6 passes its thermal limit under load, and is cool otherwise."""
    _set("stress-overheats")


@fault
def stress_bad_memory() -> None:
    """GPU 7 has one stuck bit, some GiB into its memory."""
    _set("stress-bad-memory")


def _cure() -> None:
    for name in (*cuda.FAULTS, "stress-overheats"):
        _clear(name)


CURES.append(_cure)
