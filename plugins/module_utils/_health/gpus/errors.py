"""Memory errors, the repairs that follow from them, the infoROM that records them, and the resets that are due."""

from __future__ import annotations

import re
from typing import Sequence

from ..._core.findings import Finding, Run, finding, is_bad, of_kind
from ..._probes.nvidia_smi.gpu import Gpu, Info
from ..model import Context
from ..verdicts import NOT_REPORTED, Figures, Verdict, each_gpu, skip
from .neighbours import same_model

#: From Azure/azurehpc-health-checks.
MAX_CORRECTED_SRAM, MAX_CORRECTED_DRAM = 10_000, 20_000_000
#: From oracle-quickstart/oci-hpc.
MAX_UNCORRECTABLE_ROWS = 512
#: From NVIDIA/DCGM, whose releases have 60 or 63.
MAX_RETIRED_PAGES = 59
#: Cards for desktops and workstations.
_SOLD_WITHOUT_ECC = re.compile(r"\b(RTX|Quadro)\b(?!.*Server Edition)")

RESET = "Drain the node, then reset the GPU (`nvidia-smi -r`) or reboot."
REBOOT = "Drain the node and reboot it."
_REPLACE = "Drain the node and have the GPU replaced; the vendor will want `nvidia-bug-report.sh`."


def verify(context: Context) -> list[Finding]:
    smi = context.smi
    readings = each_gpu("gpu.readings", smi, _readings, lambda gpu: {"failed_readings": len(gpu["unreadable"]) or None})
    return [
        *each_gpu("gpu.ecc", smi, lambda gpu: _ecc(gpu, smi["gpus"]), _ecc_figures),
        *each_gpu("gpu.remap", smi, _remap, _remap_figures),
        *_resets(smi),
        *each_gpu("gpu.inforom", smi, lambda gpu: _inforom(gpu, smi["errors"].get("inforom"))),
        *filter(is_bad, readings),
    ]


def _ecc_figures(gpu: Gpu) -> Figures:
    """NVML's volatile counters start again each time that the driver loads, and its aggregate ones never."""
    lifetime = gpu["ecc_errors_aggregate"]
    return {
        "uncorrected_since_load": gpu["ecc_errors_volatile"]["uncorrectable"],
        "uncorrected_lifetime": lifetime["uncorrectable"],
        "corrected_sram_lifetime": lifetime["sram_correctable"],
        "corrected_dram_lifetime": lifetime["dram_correctable"],
        "beyond_repair": bool(gpu["ecc_sram_threshold_exceeded"] or gpu["ecc_unrepairable_memory"]),
    }


def _remap_figures(gpu: Gpu) -> Figures:
    rows = gpu["remapped_rows"]
    return {"uncorrectable_rows_lifetime": rows["uncorrectable"], "beyond_repair": rows["failure"]}


def _readings(gpu: Gpu) -> Verdict:
    """To the other checks, a reading that failed looks like one that the GPU does not have."""
    if not gpu["unreadable"]:
        return Verdict("pass")
    found = f"nvidia-smi gives an error for {', '.join(gpu['unreadable'])} ({', '.join(gpu['read_errors'] or ())})"
    return Verdict("unknown", "a value for each reading", found, f"See `dmesg | grep Xid`. {RESET}")


def _inforom(gpu: Gpu, problem: str | None) -> Verdict:
    expected = "an intact infoROM"
    if gpu["inforom_corrupt"]:
        remedy = "Drain the node and send the vendor `nvidia-bug-report.sh`: the GPU may forget its memory repairs."
        return Verdict("fail", expected, "nvidia-smi says that its infoROM is corrupted", remedy)
    if problem:
        return Verdict("unknown", expected, problem, "Run `nvidia-smi` on the node.")
    return NOT_REPORTED if gpu["inforom_corrupt"] is None else Verdict("pass", expected, "intact")


def _ecc(gpu: Gpu, gpus: Sequence[Gpu]) -> Verdict:
    recent, lifetime = gpu["ecc_errors_volatile"], gpu["ecc_errors_aggregate"]
    clean = "no uncorrected ECC errors"
    if gpu["ecc_sram_threshold_exceeded"]:
        return Verdict(
            "fail", clean, "SRAM errors have passed the GPU's own threshold (sram_threshold_exceeded)", _REPLACE
        )
    if gpu["ecc_unrepairable_memory"]:
        return Verdict("fail", clean, "it has memory that cannot be repaired (unrepairable_memory)", _REPLACE)
    if recent["uncorrectable"]:
        found = f"{recent['uncorrectable']} uncorrected since the driver loaded"
        return Verdict("fail", clean, found, f"{RESET} If they return, have it replaced.", "reboot")
    if gpu["ecc_enabled"] is False:
        if gpu["ecc_enabled_pending"]:
            return Verdict("warn", "ECC on", "ECC is off until the next reboot", REBOOT, "reboot")
        if _SOLD_WITHOUT_ECC.search(gpu["name"] or "") and not any(one["ecc_enabled"] for one in same_model(gpu, gpus)):
            return skip("ECC is off, which is the default of this card")
        return Verdict("warn", "ECC on", "ECC is off", "Run `nvidia-smi -e 1` and reboot, or memory errors go unseen.")
    if gpu["ecc_enabled"] and gpu["ecc_enabled_pending"] is False:
        return Verdict("warn", "ECC on", "ECC will be off after the next reboot", "Run `nvidia-smi -e 1`.")
    for kind, counts, most in (
        ("uncorrected SRAM", (lifetime["sram_uncorrectable"],), 0),
        ("corrected SRAM", (recent["sram_correctable"], lifetime["sram_correctable"]), MAX_CORRECTED_SRAM),
        ("corrected DRAM", (recent["dram_correctable"], lifetime["dram_correctable"]), MAX_CORRECTED_DRAM),
    ):
        count = max(value or 0 for value in counts)
        if count > most:
            remedy = "Run `dcgmi diag -r 3` when the node is idle, and see whether the count grows."
            return Verdict("warn", f"at most {most} {kind} errors", f"{count} in the GPU's life", remedy)
    if recent["uncorrectable"] is None:
        return NOT_REPORTED if gpu["ecc_enabled"] else skip("does not apply: no ECC is reported")
    return Verdict("pass", clean, "none")


def _remap(gpu: Gpu) -> Verdict:
    rows, expected = gpu["remapped_rows"], "no memory repair pending or failed"
    if rows["failure"]:
        return Verdict("fail", expected, "a row remapping failed (remapped_row_failure)", _REPLACE)
    if (rows["uncorrectable"] or 0) > MAX_UNCORRECTABLE_ROWS:
        found = f"{rows['uncorrectable']} rows remapped for uncorrectable errors"
        return Verdict("fail", f"at most {MAX_UNCORRECTABLE_ROWS} such rows", found, _REPLACE)
    pages = (gpu["retired_pages"]["single_bit"] or 0) + (gpu["retired_pages"]["double_bit"] or 0)
    if pages > MAX_RETIRED_PAGES:
        return Verdict("fail", f"at most {MAX_RETIRED_PAGES} retired pages", f"{pages} pages retired", _REPLACE)
    repairs = {
        "row remapping": rows["pending"],
        "page retirement": gpu["retired_pages"]["pending"],
        "channel repair": gpu["ecc_channel_repair_pending"],
        "TPC repair": gpu["ecc_tpc_repair_pending"],
    }
    if any(repairs.values()):
        return Verdict(
            "fail", expected, ", ".join(f"{name} is pending" for name in repairs if repairs[name]), RESET, "reboot"
        )
    if rows["exhausted_banks"]:
        found = f"{rows['exhausted_banks']} without one (row_remapper_histogram_none)"
        remedy = "Plan to have the GPU replaced: the next error in such a bank cannot be repaired."
        return Verdict("warn", "a spare row in each bank of memory", found, remedy)
    # GeForce cards, which can repair nothing, answer "No" for channels too.
    if repairs["row remapping"] is None and repairs["page retirement"] is None:
        return NOT_REPORTED
    return Verdict("pass", expected, "none")


def _resets(smi: Info) -> list[Finding]:
    """Once one GPU is lost, the driver asks for a reboot in the name of all the others. They are not at fault."""
    if smi["status"] != "gpu_lost" or not any(map(_asks_for_reboot, smi["gpus"])):
        return each_gpu("gpu.reset", smi, _reset)
    node = finding(
        "gpu.reset", "fail", "all GPUs", "no reset pending", "the driver asks for a reboot", REBOOT, "reboot"
    )
    own = each_gpu("gpu.reset", smi, lambda gpu: NOT_REPORTED if _asks_for_reboot(gpu) else _reset(gpu))
    return [of_kind("node", node), *filter(is_bad, own)]


def _asks_for_reboot(gpu: Gpu) -> bool:
    return gpu["recovery_action"] == "Reboot"


def _reset(gpu: Gpu) -> Verdict:
    expected, action = "no reset pending", gpu["recovery_action"]
    if gpu["reset_required"] is None:
        return NOT_REPORTED
    if not gpu["reset_required"]:
        return Verdict("pass", expected, "none")
    if action in (None, "None"):
        return Verdict("fail", expected, "it needs a reset", RESET, "reboot")
    return Verdict("fail", expected, f"the driver asks for the recovery action {action}", *recovery(str(action)))


def recovery(action: str) -> tuple[str, Run | None]:
    """The remedy and the next run for a recovery action, which nvidia-smi and the kernel's log spell differently."""
    if "reboot" in action.lower():
        return REBOOT, "reboot"
    if "IMEX" in action:
        return "Drain the nodes of its IMEX domain, and restart nvidia-imex on them.", None
    return RESET, "reboot"
