"""One pass: the passive checks of verify.yml under one deadline, and the verdict on them."""

from __future__ import annotations

import functools
from typing import Sequence

from .._core import isolated, systemd
from .._core.findings import Finding, finding, of_kind
from .._gpu import lock
from .._health import examination
from .._health.cause_table import Match
from .._health.model import HealthResult, Settings
from .._probes import kernel_log
from .._probes.nvidia_smi.query import query
from . import confirmation, harm, leftovers, stillness
from . import verdict as verdicts
from .alarms import identity, with_alarms
from .conclusion import conclude
from .config import Config
from .units import FOLLOWER
from .verdict import Verdict

PAUSED, STUCK = "watch.paused", "watch.stuck"
#: The checks read the journal, which gets a line a little after the follower does.
_JOURNAL_LAG_S = 2
_SMI_HANGS = Match("gpu.smi", ["timeout"])
_KEPT_FACTS = ("gpus", "gpu_addresses")


def run(config: Config) -> Verdict:
    leftovers.adopt_orphans()
    with verdicts.locked("pass"):
        started_s, is_paused = verdicts.uptime_s(), stillness.is_paused()
        reading = _paused() if is_paused else _read(config)
        # An nvidia-smi that has answered some calls is only slow, and gets a whole second pass.
        hangs = [item for item in reading.findings if _SMI_HANGS.matches(item) and "unread" in item]
        is_hung = bool(hangs) and _hangs_again(config)
        with verdicts.locked():
            verdict = verdicts.load()
            if verdict.alarm_s + _JOURNAL_LAG_S < started_s:
                verdict.alarms = []
            if is_hung:
                verdict.due_s.update(dict.fromkeys(confirmation.keys(hangs[0]), confirmation.CONFIRMED))
            verdict.out_of_the_log = _out_of_the_log([*verdict.out_of_the_log, *verdict.readings], reading.findings)
            verdict.readings = with_alarms(reading.findings, [*verdict.alarms, *verdict.out_of_the_log])
            verdict.facts = {name: value for name, value in reading.facts.items() if name in _KEPT_FACTS}
            verdict.is_paused = is_paused
            conclude(verdict, config, is_new_reading=True)
    return verdict


def _out_of_the_log(earlier: Sequence[Finding], readings: Sequence[Finding]) -> list[Finding]:
    """The fatal lines that the checks miss only because the log no longer has them. They last until a boot."""
    found = set(map(identity, readings))
    gone = {identity(item): item for item in earlier if "logged_s" in item and identity(item) not in found}.values()
    remedy = "The kernel's log no longer shows whether a reset has cured it. Reboot the node."
    return [{**item, "remedy": remedy} for item in gone if not kernel_log.reaches_back_to(item["logged_s"])]


def _paused() -> HealthResult:
    found = "an upgrade or a stress test is working on the node, so nothing is checked"
    return HealthResult([finding(PAUSED, "unknown", "the watch", "", found, "It goes on when that has ended.")])


def _read(config: Config) -> HealthResult:
    if stuck := leftovers.stuck():
        found = f"{', '.join(map(str, stuck))} of an earlier pass cannot be ended, so no more probes are started"
        return _unread(finding(STUCK, "unknown", "the watch", "", found, "A driver or a mount hangs. Reboot the node."))
    examine = functools.partial(examination.examine, Settings.from_params(config.expected))
    try:
        # A GPU that nvidia-smi has open cannot change its MIG mode.
        with lock.held():
            reading = isolated.call(examine, config.pass_timeout_s)
    except TimeoutError as error:
        remedy = "A driver or a mount hangs. Look for processes in state D, and at `dmesg`."
        return _unread(of_kind("timeout", finding(harm.PASS, "unknown", "the checks", "", str(error), remedy)))
    except Exception as error:
        found, remedy = getattr(error, "problem", repr(error)), getattr(error, "remedy", "Report it as a bug.")
        return _unread(finding(harm.PASS, "unknown", "the checks", "", found, remedy))
    finally:
        leftovers.end()
    return HealthResult([*reading.findings, *_follower()], reading.facts)


def _unread(why: Finding) -> HealthResult:
    """Of the last reading, the hangs and the faults that cannot have passed still stand."""
    earlier = (item for item in verdicts.load().readings if item["check"] != why["check"] and harm.course(item))
    standing = [item for item in earlier if item["status"] == "unknown" or harm.course(item) is harm.Course.LASTING]
    return HealthResult([*standing, {**why, "unread": "probe_failed"}])


def _hangs_again(config: Config) -> bool:
    """A hang has lasted long enough already, so it is confirmed at once, and not by the next pass."""
    if leftovers.stuck():
        return True
    answer = query(timeout_s=config.expected["timeout"] / 4, calls=())
    leftovers.end()
    return answer["status"] == "timeout"


def _follower() -> list[Finding]:
    if not systemd.is_running() or systemd.systemctl("is-active", "--quiet", FOLLOWER, timeout_s=5).ok:
        return []
    found = "it is stopped, so a fatal Xid waits for the next pass"
    return [finding("watch.follower", "warn", FOLLOWER, "running", found, f"See `journalctl -u {FOLLOWER}`.", "site")]
