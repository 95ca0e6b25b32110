"""A node's share in one all-reduce through libnccl: what it is asked, and what it answers."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Literal, Mapping, TypedDict

from .._core.errors import GpufleetError

Stage = Literal["loading NCCL", "starting CUDA", "connecting", "summing", "done"]
#: The kernels number the elements in 32 bits.
_MOST_MIB = 8192


@dataclass(frozen=True)
class Share:
    nodes: int
    node_rank: int
    #: In hexadecimal, as the first node has made it. That node is given none.
    unique_id: str | None
    size_mib: int
    environment: Mapping[str, str]
    #: After this time the kernel ends the process, whatever becomes of the controller.
    lifetime: int
    #: Once all ranks have met, how long one batch of sums may take.
    patience: int

    def __post_init__(self) -> None:
        if not 0 <= self.node_rank < self.nodes:
            raise GpufleetError(f"node_rank is {self.node_rank}, and must be from 0 to one below nodes.")
        if not re.fullmatch(r"[0-9a-f]{256}" if self.node_rank else "", self.unique_id or ""):
            raise GpufleetError("unique_id must be unset on the first node, and on the others be what it returned.")
        if not 1 <= self.size_mib <= _MOST_MIB:
            raise GpufleetError(f"size_mib is {self.size_mib}, and must be from 1 to {_MOST_MIB}.")


class Progress(TypedDict, total=False):
    """It grows as the work goes on, so it also says how far a process came that hung or crashed."""

    stage: Stage
    unique_id: str
    error: str
    #: NCCL blames the network or another process, such as one that has reached its deadline first.
    is_error_remote: bool
    has_no_library: bool
    #: By PCI address, for the GPUs that hold any.
    wrong_elements: dict[str, int]
    #: The mean time of a sum on the node's slowest rank.
    sum_s: float
    #: As NCCL names it: IB, Socket, or a plugin's name.
    network: str
    #: NCCL's last warning.
    warning: str
    #: The process outlived SIGKILL, as one does that is stuck in the driver.
    is_stuck: bool
