"""What has become worse between two verifications of one node. It reads statuses and figures, and no message."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto

from ...module_utils._core.findings import WHOLE_NODE, Finding, finding, is_bad, measured
from ...module_utils._cuda_check import trial, verdicts
from ...module_utils._health.gpus import errors
from ...module_utils._health.rdma import port_errors
from ...module_utils._probes.nvidia_smi.names import without_serial


class Kind(Enum):
    #: Less is worse.
    CAPACITY = auto()
    #: More is worse.
    LEVEL = auto()
    #: A count of errors that starts again at 0 with the driver. After a reboot, all that it shows is new.
    SINCE_LOAD = auto()
    #: A count of errors that outlasts the driver, and that no rollback lowers.
    LIFETIME = auto()


@dataclass(frozen=True)
class Rule:
    kind: Kind
    #: A change is noise up to this much of the figure's own unit, or up to this share of the earlier reading.
    noise: float = 0
    noise_share: float = 0

    def is_worse(self, before: float, now: float) -> bool:
        change = before - now if self.kind is Kind.CAPACITY else now - before
        return change > max(self.noise, self.noise_share * before)


RULES = {
    **dict.fromkeys(("gpus_expected", "gpus_on_bus", "gpus_in_driver"), Rule(Kind.CAPACITY)),
    **dict.fromkeys(("cpu_cores", "lanes", "generation"), Rule(Kind.CAPACITY)),
    **dict.fromkeys(("active_nvlinks", "nvlinks_to_peers", "peer_memory"), Rule(Kind.CAPACITY)),
    **dict.fromkeys(("compute_ports", "linked_compute_ports", "rate_gbps"), Rule(Kind.CAPACITY)),
    **dict.fromkeys(trial.Figures._fields, Rule(Kind.CAPACITY, noise_share=1 - verdicts.LEAST_SHARE)),
    # Drivers and kernels differ in what they keep for themselves. One memory module of 32 is 3.1%.
    "memory_mib": Rule(Kind.CAPACITY, noise_share=0.1),
    "memory_gib": Rule(Kind.CAPACITY, noise=2, noise_share=0.025),
    **dict.fromkeys(("temperature_c", "memory_temperature_c"), Rule(Kind.LEVEL, noise=5)),
    **dict.fromkeys(("power_brake", "thermal_slowdown", "failed_readings", "redirecting_bridges"), Rule(Kind.LEVEL)),
    **dict.fromkeys(("uncorrected_since_load", "fatal_events_since_boot"), Rule(Kind.SINCE_LOAD)),
    **dict.fromkeys(("uncorrected_lifetime", "uncorrectable_rows_lifetime", "beyond_repair"), Rule(Kind.LIFETIME)),
    "corrected_sram_lifetime": Rule(Kind.LIFETIME, noise=errors.MAX_CORRECTED_SRAM),
    "corrected_dram_lifetime": Rule(Kind.LIFETIME, noise=errors.MAX_CORRECTED_DRAM),
    # A link collects some symbol errors while it trains.
    "symbol_errors": Rule(Kind.LIFETIME, noise=24 * port_errors.FATAL_SYMBOL_ERRORS_AN_HOUR),
}
#: A new warning of any other check fails the gate.
_HARMLESS_WARNINGS = (
    # They come and go with the load, or with a link that trains. Their figures decide.
    *("cuda.bandwidth", "gpu.slowdown", "gpu.xid", "nvswitch.sxid", "rdma.errors"),
    *("pcie.errors", "pcie.speed", "pcie.width"),
    # They follow from the packages that were asked for, and take nothing from a job.
    *("cuda.version", "cudnn.version", "nccl.version", "host.disk", "host.holds", "service.restart"),
)


def new_faults(before: Sequence[Finding], now: Sequence[Finding]) -> list[Finding]:
    return [item for item in now if is_bad(item) and not _is_known(item, before, [item["status"]])]


def new_warnings(before: Sequence[Finding], now: Sequence[Finding]) -> list[Finding]:
    """New warnings of checks that had a result before. They are returned as failures."""
    # A journal of release 0.1.0 holds only failures, and so cannot say which warning is new.
    if all(map(is_bad, before)):
        return []
    answered = {item["check"] for item in before if item["status"] in ("pass", "warn", "fail")}
    return [
        {**item, "status": "fail"}
        for item in now
        if item["status"] == "warn"
        and item["check"] in answered.difference(_HARMLESS_WARNINGS)
        and not _is_known(item, before, ["warn", "fail", "unknown"])
    ]


def _is_known(item: Finding, before: Sequence[Finding], statuses: Collection[str]) -> bool:
    alike = [old for old in before if old["check"] == item["check"] and old["status"] in statuses]
    if "devices" in item and any("devices" in old for old in alike):
        return set(item["devices"]) <= {device for old in alike for device in old.get("devices", ())}
    return any(without_serial(old["subject"]) == without_serial(item["subject"]) for old in alike)


def worse_figures(
    before: Sequence[Finding], now: Sequence[Finding], has_restarted: bool, ignored: Collection[str] = ()
) -> Iterator[Finding]:
    """A failure for each device with a worse figure. `has_restarted` means that the driver may have been reloaded."""
    earlier = {(item["check"], device): values for item in before for device, values in item.get("figures", {}).items()}
    with_figures = {check for check, _device in earlier}
    for item in now:
        for device, values in item.get("figures", {}).items():
            compared = {name: value for name, value in values.items() if name in RULES and name not in ignored}
            # Each Xid of a GPU is counted apart, and has no figure until it first occurs.
            is_first = (item["check"], device) not in earlier and item["check"] in with_figures
            is_fresh = has_restarted or is_first
            starts = {name: 0.0 for name in compared if is_fresh and RULES[name].kind is Kind.SINCE_LOAD}
            old = earlier.get((item["check"], device), {}) | starts
            worse = {
                name: value
                for name, value in compared.items()
                if name in old and RULES[name].is_worse(old[name], value)
            }
            if worse:
                yield _loss(item, device, {name: old[name] for name in worse}, worse)


def _loss(item: Finding, device: str, old: dict[str, float], new: dict[str, float]) -> Finding:
    """It keeps the check and, where possible, the subject of `item`, so that a waiver of `item` covers it too."""
    is_own = device == WHOLE_NODE or not {device, device.partition(" ")[0]}.isdisjoint(item.get("devices", ()))
    found = ", ".join(f"{name} went from {old[name]:,.10g} to {value:,.10g}" for name, value in new.items())
    if is_own and item["status"] not in ("pass", "skip"):
        found += f" ({item['found']})"
    remedy = "If the node may run like this, waive the check in verify_waivers, and upgrade again."
    subject = item["subject"] if is_own else device
    return measured(
        finding(item["check"], "fail", subject, "no worse than before", found, remedy), {device: new}, [device]
    )
