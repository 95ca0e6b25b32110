"""Writes a verdict in each of the forms that something reads."""

from __future__ import annotations

from . import verdict as verdicts
from .config import Config
from .verdict import Verdict


def publish(verdict: Verdict, config: Config) -> None:
    verdicts.save(verdict)


def textfile(config: Config) -> str:
    """The metrics for node_exporter."""
    return f"{config.textfile_dir or verdicts.path('metrics')}/gpufleet-health.prom"
