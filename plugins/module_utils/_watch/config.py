"""What the inventory tells the watch. The role stores it on the node, so that the watch needs no controller."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from .._core import state
from .._core.errors import GpufleetError

NAME = "health/config"
INTERVAL_S = 60
#: The options of `gpu_health` that an upgrade moves.
VERSIONS = ("driver", "cuda", "cudnn", "nccl")


@dataclass(frozen=True)
class Config:
    #: The options of `gpu_health`, as verify.yml would give them.
    expected: dict[str, Any]
    waivers: list[dict[str, Any]] = field(default_factory=list)
    #: The checks that the inventory has turned off.
    ignored_checks: list[str] = field(default_factory=list)
    #: report or drain.
    action: str = "report"
    breaker_percent: int = 50
    #: As drain_schedulers, drain_slurm_node and drain_kubernetes_node.
    schedulers: list[str] = field(default_factory=lambda: ["auto"])
    slurm_node: str | None = None
    kubernetes_node: str | None = None
    kubeconfig: str | None = None
    #: It may be a path on the control plane only.
    drain_kubeconfig: str | None = None
    textfile_dir: str | None = None

    @property
    def pass_timeout_s(self) -> float:
        """Enough for nvidia-smi, the shares and one more group of checks to each miss their own deadline."""
        return float(self.expected["timeout"] + 3 * self.expected["mount_timeout"] + 75)

    @property
    def lifetime_s(self) -> float:
        """After this a verdict is stale: even a slow pass would have replaced it."""
        return INTERVAL_S + self.pass_timeout_s + 15


def load() -> Config:
    try:
        return Config(**state.load(NAME))
    except TypeError as error:
        remedy = "Run site.yml with health_watch_enabled: true."
        raise GpufleetError("The watch's settings are missing or damaged.", remedy) from error


def versions() -> dict[str, str]:
    """Those that the watch expects, for the journal of an upgrade."""
    expected = state.load(NAME).get("expected", {})
    return {name: expected[name] for name in VERSIONS if name in expected}


def restore_versions(earlier: dict[str, str]) -> None:
    """After a rollback the watch expects the old stack again. Its other settings may be newer, and stay."""
    if stored := state.load(NAME):
        others = {name: value for name, value in stored["expected"].items() if name not in VERSIONS}
        state.save(NAME, {**stored, "expected": {**others, **earlier}})
