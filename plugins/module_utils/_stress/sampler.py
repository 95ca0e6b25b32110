"""Asks nvidia-smi again and again, in a thread, so that a call which hangs does not keep the supervisor from acting."""

from __future__ import annotations

import queue
import threading
import time
from typing import Iterator, NamedTuple

from .._probes.nvidia_smi.gpu import Info
from .._probes.nvidia_smi.query import query

TIMEOUT_S = 25
_PAUSE_S = 1


class Reading(NamedTuple):
    asked_s: float
    smi: Info


class Sampler:
    def __init__(self) -> None:
        self._readings: queue.SimpleQueue[Reading] = queue.SimpleQueue()
        self._is_wanted, self._is_closed = threading.Event(), False
        self._thread = threading.Thread(target=self._sample, daemon=True)
        self._thread.start()

    def _sample(self) -> None:
        while not self._is_closed:
            self._readings.put(Reading(time.monotonic(), query(timeout_s=TIMEOUT_S, calls=())))
            self._is_wanted.wait(_PAUSE_S)
            self._is_wanted.clear()

    def hurry(self) -> None:
        self._is_wanted.set()

    def new_readings(self) -> Iterator[Reading]:
        while not self._readings.empty():
            yield self._readings.get()

    def close(self) -> None:
        """Waits for the last call, so that no nvidia-smi is left behind."""
        self._is_closed = True
        self.hurry()
        self._thread.join(TIMEOUT_S + 1)
