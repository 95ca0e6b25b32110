"""Brings the schedulers in line with a verdict. It only ever closes the node: resume.yml returns it."""

from __future__ import annotations

from .._core import clock
from .._core.errors import GpufleetError
from .._core.findings import Finding, finding
from .._drain.model import QUARANTINE
from .._health.model import Quarantine
from . import breaker, gres, schedulers
from .config import Config
from .schedulers import Scheduler
from .verdict import Verdict, quarantined

BREAKER, SCHEDULER = "watch.breaker", "watch.scheduler"


def settle(verdict: Verdict, config: Config, may_close: bool) -> None:
    """Sets the verdict's `quarantine` from what the schedulers say, so that a drain lifted by hand is noticed."""
    earlier, reasons, findings = verdict.quarantine, {}, []
    must_close = may_close and config.action == "drain" and bool(verdict.cause)
    for scheduler in schedulers.of_this_node(config):
        was_closed = earlier is not None and scheduler.kind in earlier["schedulers"]
        # kubectl is a large program, and a healthy node has nothing to ask it.
        if scheduler.kind == "kubernetes" and not (must_close or was_closed):
            continue
        try:
            standing = scheduler.standing()
            if must_close and standing.reason is None:
                findings += _close(scheduler, verdict.cause, config)
                standing = scheduler.standing()
        except GpufleetError as error:
            findings.append(unreachable(scheduler, error))
            if earlier and was_closed:
                reasons[scheduler.kind] = earlier["reason"]
            continue
        if standing.is_quarantined:
            reasons[scheduler.kind] = str(standing.reason)[len(QUARANTINE) :]
        if standing.gres is not None and _has_counted_its_gpus(verdict):
            findings.append(gres.compare(standing.gres, len(verdict.facts["gpus"])))
    verdict.quarantine = None
    if reasons:
        since = earlier["since"] if earlier else clock.now()
        verdict.quarantine = Quarantine(since=since, reason=next(iter(reasons.values())), schedulers=list(reasons))
        findings.append(quarantined(verdict.quarantine))
    verdict.scheduler_findings = findings


def _has_counted_its_gpus(verdict: Verdict) -> bool:
    """A GPU that is lost has a finding of its own, and slurm.conf is then right."""
    is_right = any((item["check"], item["status"]) == ("gpu.count", "pass") for item in verdict.findings)
    return is_right and "gpus" in verdict.facts


def _close(scheduler: Scheduler, cause: str, config: Config) -> list[Finding]:
    stop = breaker.close(scheduler, cause, config.breaker_percent)
    if not stop:
        return []
    found = f"{stop.quarantined} of {len(stop.fleet)} nodes are in quarantine already, so this one stays in service"
    remedy = "Look for a cause that they share. Return the cured ones with resume.yml, or drain this one by hand."
    return [finding(BREAKER, "warn", "the breaker", f"fewer than {stop.allowed} in quarantine", found, remedy)]


def unreachable(scheduler: Scheduler, error: GpufleetError) -> Finding:
    found = " ".join(error.problem.split())
    return finding(SCHEDULER, "warn", scheduler.kind.title(), "that the watch can close the node", found, error.remedy)


def no_scheduler() -> Finding:
    found, remedy = "neither slurmd nor a kubelet is on the node", "Until one is, the watch only reports."
    return finding(SCHEDULER, "warn", "health_watch_action", "a scheduler to close the node in", found, remedy)
