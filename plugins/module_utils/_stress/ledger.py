"""All that a test has learnt of each GPU and of the pairs so far. No I/O."""

from __future__ import annotations

import hashlib
import statistics
from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from .._probes.nvidia_smi.gpu import Gpu
from . import products
from .model import Errors, GpuResult, PairResult, Stop
from .report import Hardware, Report
from .telemetry import History


class Ending(NamedTuple):
    """Why a GPU's test, or that of the pairs, ended early."""

    why: Stop
    part: str
    because: str
    remedy: str


@dataclass
class Account:
    """Of one GPU. The mappings are by part, except for the figures, which have a value for each cycle."""

    gpu: Gpu
    hardware: Hardware | None = None
    history: History = field(default_factory=History)
    figures: dict[str, list[float]] = field(default_factory=dict)
    checksums: dict[str, str] = field(default_factory=dict)
    products: Counter[str] = field(default_factory=Counter)
    wrong: Counter[str] = field(default_factory=Counter)
    details: dict[str, str] = field(default_factory=dict)
    obstacles: dict[str, str] = field(default_factory=dict)
    finished: set[str] = field(default_factory=set)
    memory_mib: tuple[int, int] | None = None
    ending: Ending | None = None

    @property
    def uuid(self) -> str:
        return self.gpu["uuid"] or ""

    @property
    def address(self) -> str:
        return self.gpu["pci_address"] or ""

    def enter(self, part: str, report: Report) -> None:
        self.hardware, self.memory_mib = report.hardware or self.hardware, report.memory_mib or self.memory_mib
        if report.checksum and self.checksums.setdefault(part, report.checksum) != report.checksum:
            self.enter(part, Report(wrong=1, detail="the first product differs from that of an earlier cycle"))
        if report.products:
            self.products[part] += report.products
        if report.wrong:
            self.wrong[part] += report.wrong
            self.details.setdefault(part, report.detail)
        if report.obstacle:
            self.obstacles[part] = report.obstacle
        for name, value in report.figures.items():
            self.figures.setdefault(name, []).append(value)
        if report.is_last and part not in self.obstacles:
            self.finished.add(part)

    def libraries(self, driver_version: str) -> dict[str, str]:
        cublas_version = self.hardware and self.hardware.cublas_version
        return {"driver": driver_version, **({"cublas": cublas_version} if cublas_version else {})}

    def checksum_group(self, driver_version: str, seed: int) -> str:
        alike = (self.gpu["name"], self.hardware, driver_version, seed, products.SIDE, products.ROW_BYTES)
        return hashlib.sha256(repr(alike).encode()).hexdigest()[:12]

    def result(self, driver_version: str, seed: int, errors: Errors) -> GpuResult:
        gpu, ending = self.gpu, self.ending
        return GpuResult(
            index=gpu["index"],
            uuid=self.uuid,
            serial=gpu["serial"],
            pci_address=self.address,
            name=gpu["name"] or "",
            vbios_version=gpu["vbios_version"],
            power_limit_w=gpu["power_limit_w"],
            libraries=self.libraries(driver_version),
            figures={name: round(statistics.fmean(values), 2) for name, values in self.figures.items()},
            checksums=self.checksums,
            checksum_group=self.checksum_group(driver_version, seed),
            products=dict(self.products),
            wrong=dict(self.wrong),
            memory_free_mib=self.memory_mib[0] if self.memory_mib else None,
            memory_tested_mib=self.memory_mib[1] if self.memory_mib else None,
            errors=errors,
            telemetry=self.history.summary(),
            series=self.history.series,
            stopped=ending.why if ending else None,
            stopped_in=ending.part if ending else None,
            stopped_because=ending.because if ending else None,
        )


@dataclass
class Ledger:
    accounts: list[Account]
    driver_version: str
    seed: int
    #: GPUs that nvidia-smi counts and does not describe.
    undescribed: int = 0
    pairs: list[PairResult] = field(default_factory=list)
    #: The pair that is being copied, or was when the copies ended early.
    pair: tuple[str, str] | None = None
    pairs_ending: Ending | None = None
