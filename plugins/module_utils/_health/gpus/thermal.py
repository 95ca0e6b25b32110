"""Is a GPU too hot, or being slowed down to protect it?"""

from __future__ import annotations

import statistics
from typing import Sequence

from ..._core.findings import Finding, Status
from ..._probes.nvidia_smi.gpu import Gpu
from ..model import Context
from ..verdicts import NOT_REPORTED, Figures, Verdict, each_gpu, skip
from .neighbours import Declared, is_loaded, same_settings

_UNHINDERED = "no thermal or power-brake slowdown"
_COOLING = "Check the fans, the airflow and the inlet temperature."
_POWER = "Check the power supplies, their feeds and the BMC's event log."
#: The first that is active counts, since hw_slowdown accompanies the two before it. No other reason is a fault.
SLOWDOWNS: tuple[tuple[str, Status, str, str], ...] = (
    ("hw_power_brake_slowdown", "fail", "the power brake is on", _POWER),
    ("hw_thermal_slowdown", "fail", "hardware thermal slowdown", _COOLING),
    ("hw_slowdown", "fail", "hardware slowdown", "Check the cooling, the power supplies and the BMC's event log."),
    ("sw_thermal_slowdown", "warn", "software thermal slowdown", _COOLING),
)
#: The seconds from which a slowdown that is over is reported. Healthy GB200s have 7 s of the last.
_PAST_SLOWDOWNS = (
    ("hw_power_brake", 1, _POWER),
    ("hw_therm_slowdown", 1, _COOLING),
    ("sw_therm_slowdown", 600, _COOLING),
)
#: The clock of a GPU with one of these follows its job, or another GPU.
_ORDINARY_REASONS = {"gpu_idle", "sw_power_cap", "sync_boost"}
_LEAST_OF_NEIGHBOURS_CLOCK = 0.8
#: The limits that GPUs report begin at 85 C.
_NEAR_ANY_LIMIT_C = 80


def verify(context: Context, declared: Declared) -> list[Finding]:
    smi, max_temperature_c = context.smi, context.settings.max_temperature_c

    def heat(gpu: Gpu) -> Figures:
        """Within the limits, a temperature only follows the load."""
        if temperature(gpu, max_temperature_c).status != "fail":
            return {}
        return {"temperature_c": gpu["temperature_c"], "memory_temperature_c": gpu["memory_temperature_c"]}

    def slowdown(gpu: Gpu) -> Verdict:
        now = _slowdown(gpu)
        if now.status not in ("pass", "skip"):
            return now
        alike = same_settings(gpu, smi["gpus"], declared, "locked_clocks", "application_clocks")
        return _low_clock(gpu, alike) or _past_slowdown(gpu) or now

    return [
        *each_gpu("gpu.slowdown", smi, slowdown, _slowdown_figures),
        *each_gpu("gpu.temperature", smi, lambda gpu: temperature(gpu, max_temperature_c), heat),
    ]


def _slowdown_figures(gpu: Gpu) -> Figures:
    if _slowdown(gpu).status != "fail":
        return {}
    active = gpu["clock_event_reasons"] or ()
    return {"power_brake": "hw_power_brake_slowdown" in active, "thermal_slowdown": "hw_thermal_slowdown" in active}


def _slowdown(gpu: Gpu) -> Verdict:
    active = gpu["clock_event_reasons"]
    if active is None:
        return NOT_REPORTED
    for reason, status, found, remedy in SLOWDOWNS:
        if reason in active:
            return Verdict(status, _UNHINDERED, f"{found} ({reason})", remedy)
    return Verdict("pass", _UNHINDERED, "none")


def _past_slowdown(gpu: Gpu) -> Verdict | None:
    """An idle GPU is seldom slowed down, so only these counters show what its jobs have suffered."""
    for reason, least_s, remedy in _PAST_SLOWDOWNS:
        duration_s = (gpu["clock_event_durations_s"] or {}).get(reason, 0)
        if duration_s >= least_s:
            return Verdict("warn", _UNHINDERED, f"none now, but it has had {reason} for {duration_s} s", remedy)
    return None


def _low_clock(gpu: Gpu, gpus: Sequence[Gpu]) -> Verdict | None:
    """nvidia-smi does not show a lock of the clocks, other than by the clock under load."""
    own_mhz, reasons = gpu["sm_clock_mhz"], gpu["clock_event_reasons"]
    if not own_mhz or not is_loaded(gpu) or reasons is None or _ORDINARY_REASONS.intersection(reasons):
        return None
    # Application clocks that differ have a finding of their own.
    setting = gpu["application_graphics_clock_mhz"]
    others = [other for other in gpus if other is not gpu and other["application_graphics_clock_mhz"] == setting]
    clocks_mhz = [other["sm_clock_mhz"] for other in others if other["sm_clock_mhz"] and is_loaded(other)]
    if not clocks_mhz or own_mhz >= _LEAST_OF_NEIGHBOURS_CLOCK * statistics.median_high(clocks_mhz):
        return None
    found = f"{own_mhz} MHz under load ({', '.join(reasons) or 'no reason is given'})"
    remedy = "Unlock its clocks with `nvidia-smi -rgc`, or declare the lock in gpu_settings_overrides."
    return Verdict("warn", "about the clock of the node's other busy GPUs", found, remedy)


def _margin_c(gpu: Gpu) -> int | None:
    """Healthy, cold H100s are known to report 0 or -5, so a margin that is used up needs a second sign of heat."""
    margin_c = gpu["temperature_margin_c"]
    is_hot = max(gpu["temperature_c"] or 0, gpu["memory_temperature_c"] or 0) >= _NEAR_ANY_LIMIT_C
    is_slowed = {"hw_thermal_slowdown", "sw_thermal_slowdown"}.intersection(gpu["clock_event_reasons"] or ())
    return margin_c if margin_c is None or margin_c > 0 or is_hot or is_slowed else None


def temperature(gpu: Gpu, site_c: int | None) -> Verdict:
    """A site's limit adds to the device's own, and cannot lift it."""
    now_c, margin_c = gpu["temperature_c"], _margin_c(gpu)
    memory_c, memory_limit_c = gpu["memory_temperature_c"], gpu["memory_temperature_max_operating_c"]
    limit_c = gpu["temperature_max_operating_c"] or gpu["temperature_slowdown_c"]
    # From Hopper and Ada on, a GPU gives no limit but T.Limit, the degrees that are left to it.
    if margin_c is not None and margin_c <= 0:
        reading = "" if now_c is None else f"{now_c} C, "
        return Verdict("fail", "below the GPU's own limit", f"{reading}{-margin_c} C over its limit", _COOLING)
    if now_c is not None and limit_c and now_c >= limit_c:
        return Verdict("fail", f"below {limit_c} C, the GPU's own limit", f"{now_c} C", _COOLING)
    if memory_c is not None and memory_limit_c and memory_c >= memory_limit_c:
        return Verdict("fail", f"memory below {memory_limit_c} C, its own limit", f"memory at {memory_c} C", _COOLING)
    if now_c is None:
        return NOT_REPORTED
    if site_c is not None:
        status: Status = "fail" if now_c > site_c else "pass"
        found = f"{now_c} C" if status == "fail" else "within it"
        return Verdict(status, f"at most {site_c} C, the site's limit", found, _COOLING)
    if margin_c is None and not limit_c:
        return skip("the GPU reports no plausible limit, and the site has set none")
    return Verdict("pass", "below the GPU's own limit", "within it")
