"""Takes all GPUs through the test's steps together, watches them meanwhile, and stores what is found.

It never calls CUDA itself, so it can always act. To stop a GPU, it kills that GPU's process.
"""

from __future__ import annotations

import contextlib
import math
import signal
import time
from collections import Counter
from dataclasses import replace
from multiprocessing.connection import wait
from typing import Any, Callable, Sequence

from .._cuda_check.codes import SEE_XID
from .._health.gpus import thermal
from .._probes.nvidia_smi.gpu import Gpu
from .._probes.nvidia_smi.query import query
from . import counters, sampler, store, verdicts
from .ledger import Account, Ending, Ledger
from .model import HOST_COPIES, MEMORY, PEER_COPIES, WEIGHTS, PairResult, Progress, Request, State
from .report import Report
from .worker import START, Start, Step, Worker

#: A longer test goes through its parts again and again, so that each also meets a GPU that is hot.
_CYCLE_S = 600
#: Of the duration, for each kind of copy.
_COPY_SHARE = 0.02
#: A GPU is stopped when its temperature has been missing from this many readings in a row, or for this long.
_MOST_MISSED, _BLIND_S = 3, 30
_TICK_S, _SAVE_S, _EXIT_S = 0.2, 10, 20
#: SIGALRM ends a supervisor that is stuck for this long, and with it the load. Its last readings may take minutes.
_STUCK_S, _READING_S = 90, 240
_AGAIN = "Run the test again."
_COOLING = "Check the fans, the airflow, the inlet temperature and the GPU's heat sink."


class _CancelledError(Exception):
    pass


def plan(request: Request, available: set[str]) -> list[Step]:
    """The steps that load all GPUs at once."""
    weights = {part: weight for part, weight in WEIGHTS.items() if part in request.parts and part in available}
    cycles = math.ceil(request.duration_s / _CYCLE_S)
    return [
        Step(part, request.duration_s / cycles * weights[part] / sum(weights.values())) for part in weights
    ] * cycles


class Supervisor:
    def __init__(self, request: Request, gpus: Sequence[Gpu], cublas_path: str | None) -> None:
        self._request, self._cublas_path, self._began_s = request, cublas_path, time.monotonic()
        self._deadline_s = self._began_s + 1.25 * request.duration_s + (len(gpus) + 2) * request.hang_timeout_s + 600
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(_READING_S)
        self._ledger = Ledger([Account(gpu) for gpu in gpus], "", request.seed)
        self._workers = {account.uuid: Worker() for account in self._ledger.accounts}
        self._of_pairs = Worker()
        self._part, self._saved_s, self._sampled_s = START, -math.inf, 0.0
        self._missed: Counter[str] = Counter()
        self._seen_s: dict[str, float] = {}
        self._smi = query(timeout_s=60)
        self._ledger.driver_version = self._smi["driver_version"] or ""
        self._ledger.undescribed = max((self._smi["attached_gpus"] or 0) - len(self._smi["gpus"]), 0)
        self._before = counters.read(self._smi)
        self._sampler = sampler.Sampler()

    def run(self) -> None:
        state: State = "finished"
        try:
            self._test()
        except _CancelledError:
            state = "cancelled"
            for account in self._live():
                account.ending = Ending("cancelled", self._part, "the test was cancelled", _AGAIN)
        signal.alarm(_READING_S)
        self._end_workers([*self._workers.values(), self._of_pairs])
        self._sampler.close()
        added = counters.Added(self._before, counters.read(query(timeout_s=60, calls=())))
        store.save_outcome(self._outcome(state, self._ledger, added))

    def _test(self) -> None:
        request, copy_s = self._request, _COPY_SHARE * self._request.duration_s
        for account in self._ledger.accounts:
            self._seen_s[account.uuid] = time.monotonic()
            self._check_heat(account, account.gpu)
            if account.gpu["temperature_c"] is None:
                because = "it reports no temperature, so it could not be stopped in time"
                self._stop(account, Ending("untested", START, because, "See what `nvidia-smi -q` says of it."))
        self._step(
            self._live(),
            lambda item: Start([item.uuid], item.gpu["cpu_affinity"] or "", self._cublas_path, request.seed),
        )
        for step in plan(request, {part for account in self._live() for part in _parts_of(account)}):
            self._all_do(step, [account for account in self._live() if step.part in _parts_of(account)])
        self._await_reading()
        if HOST_COPIES in request.parts:
            # One at a time: GPUs share PCIe switches in different ways, and would not compare.
            for account in self._ledger.accounts:
                self._all_do(Step(HOST_COPIES, copy_s / len(self._workers)), [] if account.ending else [account])
        # In an exclusive compute mode, a GPU takes only one process.
        self._end_workers(list(self._workers.values()))
        if PEER_COPIES in request.parts and len(self._live()) > 1:
            self._part = PEER_COPIES
            for order in (Start([account.uuid for account in self._live()]), Step(PEER_COPIES, copy_s)):
                if not self._ledger.pairs_ending:
                    self._of_pairs.order(order)
                    self._watch_until(lambda: not self._of_pairs.is_busy)

    def _live(self) -> list[Account]:
        return [account for account in self._ledger.accounts if not account.ending]

    def _all_do(self, step: Step, accounts: Sequence[Account]) -> None:
        self._step(accounts, lambda _account: step)

    def _step(self, accounts: Sequence[Account], order_for: Callable[[Account], Start | Step]) -> None:
        self._tick(0)
        for account in (account for account in accounts if not account.ending):
            order = order_for(account)
            self._part = order.part
            self._workers[account.uuid].order(order)
        self._watch_until(lambda: not any(worker.is_busy for worker in self._workers.values()))

    def _await_reading(self) -> None:
        """The GPUs are hottest at the end of the load, and a short test may have had no reading under load at all."""
        now_s = time.monotonic()
        self._sampler.hurry()
        self._watch_until(lambda: self._sampled_s >= now_s or not self._live())

    def _watch_until(self, is_done: Callable[[], bool]) -> None:
        while not is_done():
            self._tick(_TICK_S)

    def _tick(self, wait_s: float) -> None:
        signal.alarm(max(int(min(_STUCK_S, self._deadline_s - time.monotonic())), 1))
        if store.is_asked_to_stop():
            raise _CancelledError
        if time.monotonic() >= self._deadline_s:
            signal.raise_signal(signal.SIGALRM)
        owners: list[tuple[Worker, Account | None]] = [(self._workers[item.uuid], item) for item in self._live()]
        busy = [(worker, owner) for worker, owner in [*owners, (self._of_pairs, None)] if worker.is_busy]
        ready = wait([worker.connection for worker, _owner in busy], wait_s)
        for worker, owner in busy:
            if worker.connection in ready:
                self._enter(owner, worker.listen())
            elif time.monotonic() - worker.heard_s > self._request.hang_timeout_s and not worker.connection.poll():
                because = f"no answer in {self._request.hang_timeout_s:g} s"
                self._stop(owner, Ending("hung", self._part, because, SEE_XID))
        self._read_sensors()
        if time.monotonic() - self._saved_s >= _SAVE_S:
            self._save_so_far()

    def _enter(self, account: Account | None, report: Report) -> None:
        """Without an account, the report is of the pairs."""
        ledger = self._ledger
        if report.error:
            self._stop(account, Ending("error", self._part, *report.error))
        elif account:
            if report.wrong and not account.wrong:
                self._saved_s = -math.inf
            account.enter(self._part, report)
        elif report.pair:
            ledger.pair = report.pair
        elif report.copied and ledger.pair:
            names = {item.address: f"GPU{item.gpu['index']}" for item in ledger.accounts}
            source, target = ledger.pair
            ledger.pairs.append(
                PairResult(
                    source=source,
                    target=target,
                    link=(self._smi["topology"] or {}).get(names[source], {}).get(names[target]),
                    is_direct=report.copied.is_direct,
                    gbytes_per_s=round(report.copied.gbytes_per_s, 2),
                    wrong_words=report.copied.wrong_words,
                )
            )

    def _stop(self, account: Account | None, ending: Ending) -> None:
        self._saved_s = -math.inf
        if account:
            account.ending = account.ending or ending
            self._workers[account.uuid].kill()
        elif not self._ledger.pairs_ending:
            self._ledger.pairs_ending = ending
        if self._part == PEER_COPIES:
            self._of_pairs.kill()
            if not self._ledger.pairs_ending:
                self._ledger.pair = None
                self._ledger.pairs_ending = Ending("untested", PEER_COPIES, "one of the GPUs was stopped", _AGAIN)

    def _read_sensors(self) -> None:
        for reading in self._sampler.new_readings():
            self._sampled_s, by_uuid = reading.asked_s, {gpu["uuid"]: gpu for gpu in reading.smi["gpus"]}
            for account in self._ledger.accounts:
                gpu = by_uuid.get(account.uuid)
                if gpu is None or gpu["temperature_c"] is None:
                    self._missed[account.uuid] += 1
                    continue
                self._missed[account.uuid], self._seen_s[account.uuid] = 0, time.monotonic()
                account.history.add(gpu, time.monotonic() - self._began_s, "stopped" if account.ending else self._part)
                if not account.ending:
                    self._check_heat(account, gpu)
        for account in self._live():
            if self._part == START and any(worker.is_busy for worker in self._workers.values()):
                # There is no load yet, and a driver that is starting its GPUs keeps nvidia-smi waiting.
                self._missed[account.uuid], self._seen_s[account.uuid] = 0, time.monotonic()
            elif self._missed[account.uuid] >= _MOST_MISSED or time.monotonic() - self._seen_s[account.uuid] > _BLIND_S:
                because = "its temperature could no longer be read, so its load was stopped"
                self._stop(account, Ending("temperature_unreadable", self._part, because, SEE_XID))

    def _check_heat(self, account: Account, gpu: Gpu) -> None:
        verdict = thermal.temperature(gpu, self._request.max_temperature_c)
        if verdict.status == "fail":
            self._stop(
                account, Ending("thermal", self._part, f"{verdict.found} (expected: {verdict.expected})", _COOLING)
            )
        elif "hw_thermal_slowdown" in (gpu["clock_event_reasons"] or ()):
            because = f"hardware thermal slowdown at {gpu['temperature_c']} C"
            self._stop(account, Ending("thermal", self._part, because, _COOLING))

    def _end_workers(self, workers: Sequence[Worker]) -> None:
        for worker in workers:
            worker.kill()
        deadline_s = time.monotonic() + min(_EXIT_S + 5 * len(workers), _STUCK_S - 10)
        stuck = [worker for worker in workers if not worker.has_ended(deadline_s - time.monotonic())]
        because, remedy = "its process outlives being killed, and still holds the GPU", "Reboot the node."
        for account in self._ledger.accounts:
            self._seen_s[account.uuid] = time.monotonic()
            if self._workers[account.uuid] in stuck and not (account.ending and account.ending.why == "thermal"):
                account.ending = Ending("hung", self._part, because, remedy)
        if self._of_pairs in stuck:
            self._ledger.pairs_ending = Ending("hung", self._part, because, remedy)

    def _save_so_far(self) -> None:
        self._saved_s = time.monotonic()
        ending = Ending("interrupted", self._part, verdicts.INTERRUPTED, verdicts.AFTER_INTERRUPTION)
        accounts = [replace(account, ending=account.ending or ending) for account in self._ledger.accounts]
        # A full disk must not end the watch over the GPUs.
        with contextlib.suppress(OSError):
            store.save_outcome(self._outcome("interrupted", replace(self._ledger, accounts=accounts), None))

    def _outcome(self, state: State, ledger: Ledger, added: counters.Added | None) -> dict[str, Any]:
        elapsed_s = time.monotonic() - self._began_s
        expected_s = (1 + 2 * _COPY_SHARE) * self._request.duration_s + 5 + len(self._workers)
        latest = [account.history.series[-1]["temperature_c"] for account in ledger.accounts if account.history.series]
        progress = Progress(
            part=self._part,
            elapsed_s=round(elapsed_s, 1),
            percent=100 if state == "finished" else min(int(100 * elapsed_s / expected_s), 99),
            max_temperature_c=max(filter(None, latest), default=None),
        )
        gpus = [
            item.result(
                ledger.driver_version,
                ledger.seed,
                added.errors(item.uuid, item.address) if added else counters.unread(),
            )
            for item in ledger.accounts
        ]
        found = {"findings": verdicts.verify(ledger, added), "gpus": gpus, "pairs": ledger.pairs}
        return {"state": state, "ended_s": time.time(), "progress": progress, **found}


def _parts_of(account: Account) -> list[str]:
    return [MEMORY, *(account.hardware.precisions if account.hardware else ())]
