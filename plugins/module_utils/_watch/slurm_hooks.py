"""What Slurm's HealthCheckProgram and Prolog do on a verdict that is bad or stale. Neither probes anything."""

from __future__ import annotations

from .._probes import boot
from . import breaker, conclusion, stillness
from . import config as configs
from . import verdict as verdicts
from .schedulers import Slurm
from .verdict import STALE, Verdict


def close(verdict: Verdict) -> str | None:
    """Why the node is now out of service. None if it stays in, as while it boots or the breaker holds."""
    config, since_boot_s = configs.load(), boot.since_finished_s()
    if since_boot_s is None or stillness.is_paused():
        return None
    if not verdict.cause and verdict.checked is None and since_boot_s < config.lifetime_s:
        return None
    slurm = Slurm(config)
    if slurm.standing().reason is None:
        cause = verdict.cause or f"{STALE}: no recent verdict from gpufleet-health"
        breaker.close(slurm, cause, config.breaker_percent, takes_turns=False)
        # A watch that has died would never record it.
        with verdicts.locked():
            conclusion.settle(verdicts.load(), config, may_close=False)
    return slurm.standing().reason
