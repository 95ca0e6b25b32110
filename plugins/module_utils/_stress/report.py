"""What a process that works on the GPUs tells the supervisor. Any report also says that it has not hung."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Iterator

from .kernels import Wrong


@dataclass(frozen=True)
class Hardware:
    precisions: list[str]
    multiprocessors: int
    cublas_version: str | None


@dataclass(frozen=True)
class Copied:
    is_direct: bool
    gbytes_per_s: float
    wrong_words: int


@dataclass(frozen=True)
class Report:
    hardware: Hardware | None = None
    #: These two add to those of earlier reports.
    products: int = 0
    wrong: int = 0
    #: What was wrong.
    detail: str = ""
    checksum: str = ""
    figures: dict[str, float] = field(default_factory=dict)
    #: Free, and tested.
    memory_mib: tuple[int, int] | None = None
    #: Why the part cannot be run, or not in full, through no known fault of the GPU.
    obstacle: str = ""
    #: The PCI addresses of the source and the target that are next, and then what became of them.
    pair: tuple[str, str] | None = None
    copied: Copied | None = None
    #: What has failed, and the remedy. The process then ends.
    error: tuple[str, str] | None = None
    is_last: bool = False


Reports = Iterator[Report]


def checked(wrong: Wrong, what: str, products: int = 0) -> Report:
    detail = f"{what}, in the bits {wrong.bits:#018x}" if wrong.words else ""
    return Report(products=products, wrong=wrong.words, detail=detail)
