"""What gpu_stress is asked for, and what it returns. No I/O."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Collection, Literal, TypedDict

#: In the order in which they run. The figure of a precision is PRECISION_tflops.
PRECISIONS = ("fp32", "tf32", "fp16", "fp8", "bf16")
MEMORY, HOST_COPIES, PEER_COPIES = "memory", "host_copies", "peer_copies"
PARTS = (MEMORY, *PRECISIONS, HOST_COPIES, PEER_COPIES)
#: How the duration is shared out. Copies take a few seconds on top of it.
WEIGHTS = {MEMORY: 4, "fp32": 2, "tf32": 2, "fp16": 3, "fp8": 3, "bf16": 6}
#: Each of a GPU's figures, and the part that measures it. More is better. Memory counts reads and writes.
FIGURES = {
    **{f"{name}_tflops": name for name in PRECISIONS},
    "memory_gbytes_per_s": MEMORY,
    "host_to_device_gbytes_per_s": HOST_COPIES,
    "device_to_host_gbytes_per_s": HOST_COPIES,
}

#: The checks. RUN says whether every part ran to its end on every GPU, and is the only one of a node that was skipped.
RUN, PRODUCTS, AGREEMENT = "stress.run", "stress.products", "stress.agreement"
PATTERNS, COPIES, THERMAL, ERRORS = "stress.memory", "stress.copies", "stress.thermal", "stress.errors"

OPTIONS: dict[str, Any] = {
    "state": {"type": "str", "choices": ["finished", "started", "stopped"], "default": "finished"},
    "duration": {"type": "float", "default": 60},
    "parts": {"type": "list", "elements": "str", "choices": list(PARTS), "default": list(PARTS)},
    "seed": {"type": "int", "default": 1},
    "max_temperature_c": {"type": "int"},
    "library_folder": {"type": "path"},
    "hang_timeout": {"type": "float", "default": 120},
}

#: `skipped`: nothing was started. `interrupted`: its process was killed, or the node rebooted. `absent`: none to stop.
State = Literal["skipped", "running", "finished", "cancelled", "interrupted", "absent"]
#: Why a GPU's test ended early. `untested`: it never began. `error`: CUDA failed, or the process crashed.
Stop = Literal["untested", "thermal", "temperature_unreadable", "hung", "error", "cancelled", "interrupted"]


@dataclass(frozen=True)
class Request:
    """Two calls mean the same test if these are equal."""

    duration_s: float
    parts: list[str]
    seed: int
    max_temperature_c: int | None
    library_folder: str | None
    ignored_gpus: list[str]
    hang_timeout_s: float


def duration_of(parts: Collection[str], whole_s: float) -> float:
    """The duration that gives these parts as long as they have in a whole test, so that the figures compare."""
    return max(whole_s * sum(WEIGHTS.get(part, 0) for part in parts) / sum(WEIGHTS.values()), 1)


class Sample(TypedDict):
    #: Since the test began.
    time_s: float
    part: str
    temperature_c: int | None
    memory_temperature_c: int | None
    power_w: float | None
    sm_clock_mhz: int | None


class Telemetry(TypedDict):
    """Over every sample, and not only those of the series. The means and the least clock are over the products."""

    samples: int
    max_temperature_c: int | None
    max_memory_temperature_c: int | None
    max_power_w: float | None
    mean_power_w: float | None
    min_sm_clock_mhz: int | None
    mean_sm_clock_mhz: float | None
    #: For about how long each of nvidia-smi's clock event reasons was active. sw_power_cap is normal under load.
    slowdown_s: dict[str, float]


class Errors(TypedDict):
    """What the run has added. None is "not reported"."""

    xids: list[int] | None
    ecc_correctable: int | None
    ecc_uncorrectable: int | None
    remapped_rows: int | None
    pcie_replays: int | None
    pcie_correctable: int | None
    pcie_uncorrectable: int | None
    #: Those that the link has put right by sending again, and the others.
    nvlink_retries: int | None
    nvlink_errors: int | None


class GpuResult(TypedDict):
    index: int
    uuid: str
    serial: str | None
    pci_address: str
    name: str
    vbios_version: str | None
    power_limit_w: float | None
    #: The versions of `driver` and, if it was loaded, `cublas`.
    libraries: dict[str, str]
    #: By the keys of FIGURES. A part that did not run to its end has none.
    figures: dict[str, float]
    #: Of the product, by precision. They must be equal wherever `checksum_group` is.
    checksums: dict[str, str]
    #: Stands for the model, its multiprocessors, the libraries, the seed and the matrices' shape.
    checksum_group: str
    #: By precision, how many products were compared with the first.
    products: dict[str, int]
    #: By part, how many 64-bit words, or sampled elements, were wrong. Only parts with some are named.
    wrong: dict[str, int]
    memory_free_mib: int | None
    memory_tested_mib: int | None
    errors: Errors
    telemetry: Telemetry
    #: At most 120 samples, evenly spread, each the hottest of its span.
    series: list[Sample]
    #: None if it ran every part that it has.
    stopped: Stop | None
    #: In which part, and the reason in words.
    stopped_in: str | None
    stopped_because: str | None


class PairResult(TypedDict):
    """One direction between two GPUs, by their PCI addresses."""

    source: str
    target: str
    #: As `nvidia-smi topo -m` has it, such as NV18 or SYS. Only pairs with the same link and `is_direct` compare.
    link: str | None
    #: False if the copy goes through the host's memory.
    is_direct: bool
    gbytes_per_s: float
    wrong_words: int


class Progress(TypedDict):
    part: str
    elapsed_s: float
    percent: int
    max_temperature_c: int | None


class Result(TypedDict):
    """The module returns these keys beside `findings`. `gpus` and `pairs` are empty until the test has ended."""

    state: State
    #: In UTC.
    started: str | None
    ended: str | None
    #: Whether an earlier run of Ansible began this test.
    is_resumed: bool
    progress: Progress | None
    gpus: list[GpuResult]
    pairs: list[PairResult]
