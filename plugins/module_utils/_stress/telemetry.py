"""Keeps one GPU's readings in little room, however long the test is. No I/O."""

from __future__ import annotations

from dataclasses import dataclass

from .._probes.nvidia_smi.gpu import Gpu
from .model import PRECISIONS, Sample, Telemetry

MOST_SAMPLES = 120


@dataclass
class _Range:
    least: float | None = None
    most: float | None = None
    total: float = 0
    count: int = 0

    def add(self, value: float | None) -> None:
        if value is not None:
            self.least = value if self.least is None else min(self.least, value)
            self.most = value if self.most is None else max(self.most, value)
            self.total, self.count = self.total + value, self.count + 1

    @property
    def mean(self) -> float | None:
        return round(self.total / self.count, 1) if self.count else None


def _whole(value: float | None) -> int | None:
    return None if value is None else int(value)


def _hottest(*samples: Sample) -> Sample:
    return max(samples, key=lambda sample: sample["temperature_c"] or 0)


class History:
    def __init__(self) -> None:
        self.series: list[Sample] = []
        self.slowdown_s: dict[str, float] = {}
        self._count, self._span, self._last_s = 0, 1, 0.0
        self._temperature, self._memory_temperature, self._power = _Range(), _Range(), _Range()
        self._loaded_power, self._loaded_clock = _Range(), _Range()

    def add(self, gpu: Gpu, time_s: float, part: str) -> None:
        self._temperature.add(gpu["temperature_c"])
        self._memory_temperature.add(gpu["memory_temperature_c"])
        self._power.add(gpu["power_draw_w"])
        if part in PRECISIONS:
            self._loaded_power.add(gpu["power_draw_w"])
            self._loaded_clock.add(gpu["sm_clock_mhz"])
        for reason in set(gpu["clock_event_reasons"] or ()) - {"gpu_idle"}:
            self.slowdown_s[reason] = self.slowdown_s.get(reason, 0) + time_s - self._last_s
        sample = Sample(
            time_s=round(time_s, 1),
            part=part,
            temperature_c=gpu["temperature_c"],
            memory_temperature_c=gpu["memory_temperature_c"],
            power_w=gpu["power_draw_w"],
            sm_clock_mhz=gpu["sm_clock_mhz"],
        )
        if self._count == MOST_SAMPLES * self._span:
            self.series, self._span = list(map(_hottest, self.series[0::2], self.series[1::2])), 2 * self._span
        if self._count % self._span:
            sample = _hottest(self.series.pop(), sample)
        self.series.append(sample)
        self._count, self._last_s = self._count + 1, time_s

    def summary(self) -> Telemetry:
        return Telemetry(
            samples=self._count,
            max_temperature_c=_whole(self._temperature.most),
            max_memory_temperature_c=_whole(self._memory_temperature.most),
            max_power_w=self._power.most,
            mean_power_w=self._loaded_power.mean,
            min_sm_clock_mhz=_whole(self._loaded_clock.least),
            mean_sm_clock_mhz=self._loaded_clock.mean,
            slowdown_s={reason: round(seconds, 1) for reason, seconds in self.slowdown_s.items()},
        )
