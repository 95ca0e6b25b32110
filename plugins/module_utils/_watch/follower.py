"""Follows the kernel's log, and acts on a fatal line by itself: after such a line, nvidia-smi may hang."""

from __future__ import annotations

import os
import select
import subprocess
import time
from typing import Any, Collection, Iterator, cast

from .._core import runner, systemd
from .._core.errors import GpufleetError
from .._core.findings import Finding
from .._health.xid import checks
from .._probes import kernel_log
from .._probes.nvidia_smi.gpu import Info
from . import config as configs
from . import stillness
from . import verdict as verdicts
from .alarms import with_alarms
from .conclusion import conclude
from .units import PASS
from .verdict import Verdict

#: The lines of one fault come together. This also bounds the work under a flood of lines.
_GATHER_S = 0.5
_PIECE = 2**16


def follow() -> Iterator[Verdict]:
    """Gives a verdict for each fatal line, until dmesg ends."""
    # dmesg begins with the lines that are there. Those are left to the passes, since a reset may have cured them.
    old = {
        line
        for line in runner.run(["dmesg"], 30).check("read the kernel's log").stdout.split("\n")
        if _is_nvidias(line)
    }
    with subprocess.Popen([runner.which("dmesg") or "dmesg", "--follow"], stdout=subprocess.PIPE) as dmesg:
        try:
            for lines in _batches(cast("Any", dmesg.stdout).fileno()):
                new = [line for line in lines if _is_nvidias(line) and line not in old]
                if new and (verdict := react("\n".join(new))):
                    yield verdict
        finally:
            dmesg.kill()
    raise GpufleetError(f"`dmesg --follow` has ended with status {dmesg.returncode}.")


def _is_nvidias(line: str) -> bool:
    return "NVRM: " in line or "SXid (" in line


def _batches(descriptor: int) -> Iterator[list[str]]:
    unfinished = b""
    while select.select([descriptor], [], []):
        time.sleep(_GATHER_S)
        if not (piece := os.read(descriptor, _PIECE)):
            return
        whole, _newline, unfinished = (unfinished + piece).rpartition(b"\n")
        yield whole.decode("utf-8", "replace").split("\n")


def fatal(text: str, gpus: Collection[dict[str, Any]], ignored: Collection[str]) -> list[Finding]:
    """`gpus` are those of the last pass, for their names."""
    log, smi = kernel_log.Log("dmesg", kernel_log.parse(text)), cast(Info, {"gpus": gpus})
    return [item for item in checks.verify(log, smi, ignored, False, True) if item["status"] == "fail"]


def react(text: str) -> Verdict | None:
    config = configs.load()
    alarms = fatal(text, verdicts.load().facts.get("gpus", ()), config.expected.get("ignored_gpus", ()))
    if not alarms or stillness.is_being_upgraded():
        return None
    with verdicts.locked():
        verdict = verdicts.load()
        verdict.alarms, verdict.alarm_s = with_alarms(verdict.alarms, alarms), verdicts.uptime_s()
        readings = with_alarms(verdict.readings, alarms)
        is_news, verdict.readings, verdict.is_paused = readings != verdict.readings, readings, False
        if not is_news:
            # A dying GPU repeats its line many times a second.
            return None
        conclude(verdict, config, is_new_reading=False)
    systemd.systemctl("start", "--no-block", PASS, timeout_s=10)
    return verdict
