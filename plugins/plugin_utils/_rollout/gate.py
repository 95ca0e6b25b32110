"""The health gate: a node may be no worse than it was."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from typing import Any

from ...module_utils._core.findings import PENDING, Finding, finding, is_bad, waiting
from ...module_utils._core.reboot_reasons import RebootReason
from ...module_utils._cuda_check.verdicts import NODE
from ...module_utils._health import causes
from ...module_utils._journal import journal
from ...module_utils._watch import harm
from .._acceptance import loads
from .._components import registry
from .._components.model import Gate
from .._report.waivers import Ledger
from .._run.run_state import RunState
from . import comparison

#: A failure of one of these checks fails the gate even if the node had it before the upgrade.
_ESSENTIAL = ("driver.", "fabric.version", "fabric.registration", "cuda.init")
_VERSIONS = ("driver", "kernel", "cuda", "cudnn", "nccl")


def _findings(run: RunState) -> list[Finding]:
    return [item for task in ("verify_health", "verify_cuda") for item in run.outcome(task).get("findings") or ()]


def versions(run: RunState) -> dict[str, str | None]:
    facts = run.outcome("verify_health").get("facts") or {}
    return {name: facts.get(name) for name in _VERSIONS}


def baseline(run: RunState) -> dict[str, Any]:
    return {"findings": _findings(run), "versions": versions(run)}


def unwaived(run: RunState, findings: Sequence[Finding], today: date) -> list[Finding]:
    """The failures and unknowns that no waiver covers."""
    return [item for item in Ledger(today).apply("", findings, run.setting("verify_waivers") or ()) if is_bad(item)]


def faults(run: RunState, today: date) -> list[Finding]:
    """The faults in the last verification, whether or not the node had them before."""
    return unwaived(run, _findings(run), today)


def losses(
    run: RunState, before: Sequence[Finding], today: date, is_rollback: bool, has_restarted: bool = False
) -> list[Finding]:
    """What is worse than before without being a new fault: a new warning, or a figure."""
    now, ignored = _findings(run), set()
    if is_rollback:
        ignored = {name for name, rule in comparison.RULES.items() if rule.kind is comparison.Kind.LIFETIME}
    # Not every RDMA stack has nvidia-peermem. The plan knows only about the inventory's stack, not the restored one.
    if is_rollback or not run.plan["rdma"]["loads_peermem"]:
        ignored.add("peer_memory")
    # An earlier, interrupted run may have rebooted the node.
    has_restarted |= is_rollback or run.has_changed("reboot") or run.node.upgrade.phase in journal.OPEN
    worse = [*comparison.new_warnings(before, now), *comparison.worse_figures(before, now, has_restarted, ignored)]
    return unwaived(run, _without_waived(run, worse, today), today)


def _without_waived(run: RunState, worse: Sequence[Finding], today: date) -> list[Finding]:
    """A waiver of a device's finding also covers that device's figures, whichever finding carries them."""
    entries = Ledger(today).apply("", _findings(run), run.setting("verify_waivers") or ())
    waived = {(item["check"], device) for item in entries if "waiver" in item for device in item.get("devices", ())}
    return [
        item for item in worse if not waived.intersection((item["check"], name) for name in item.get("devices", ()))
    ]


def regressions(
    run: RunState, before: Sequence[Finding], today: date, is_rollback: bool, has_restarted: bool = False
) -> list[Finding]:
    """The findings that fail the gate. After a rollback `losses` do not, since nothing is left to roll back to."""
    now = _findings(run)
    new = comparison.new_faults(before, now)
    found = unwaived(run, [item for item in now if item in new or item["check"].startswith(_ESSENTIAL)], today)
    if not is_rollback:
        found += losses(run, before, today, is_rollback, has_restarted)
        found += unwaived(run, loads.for_the_gate(run), today)
    # The findings and pending work of other steps are reported, and cause no rollback.
    direction = Gate.BACK if is_rollback else Gate.FORWARD
    for task in (name for name, step in registry.STEPS.items() if direction in step.gates):
        found += [item for item in run.outcome(task).get("findings") or () if is_bad(item) or item["check"] == PENDING]
    if not is_rollback:
        found += _wrong_kernel(run)
    return found or list(_missing_cuda_test(run, is_rollback))


def after_maintenance(run: RunState, before: Sequence[Finding], today: date, boot_id_before: str) -> list[Finding]:
    """Maintenance is the remedy for many faults. A node that it has not cured must not get jobs again."""
    found = regressions(run, before, today, is_rollback=False, has_restarted=run.node.boot_id != boot_id_before)
    left = causes.trace(faults(run, today))
    # The watch is passive, so its table lacks the CUDA test.
    return found or [*harm.harmful(left), *(item for item in left if item["check"] == "cuda.kernel")]


def _wrong_kernel(run: RunState) -> Iterator[Finding]:
    """The boot loader may have fallen back to the old one."""
    asked = map(RebootReason.load, run.outcome("upgrade_reboot_request").get("reboot_for", ()))
    of_the_site = next((reason.details[0] for reason in asked if reason.kind == "kernel"), None)
    wanted, found = run.outcome("upgrade_kernel_choice").get("release", of_the_site), versions(run)["kernel"]
    # Only a GPU node is verified.
    if wanted not in (None, found) and run.plan["is_gpu_node"]:
        yield finding("kernel", "fail", "running kernel", wanted, f"it has booted {found}", "See the console.")


def _missing_cuda_test(run: RunState, is_rollback: bool) -> Iterator[Finding]:
    """The CUDA test must have run on the node. It may skip a single GPU whose mode, as the site set it, forbids it."""
    if not run.plan["is_gpu_node"] or not run.node.gpus:
        return
    kernels = [item for item in _findings(run) if item["check"] == "cuda.kernel"]
    skipped = next((item for item in kernels if item["status"] == "skip" and item["subject"] == NODE), None)
    if skipped or not kernels:
        found = skipped["found"] if skipped else "nvidia-smi does not work"
        yield finding("cuda.kernel", "unknown", "GPUs", "a CUDA test on each GPU", f"the test did not run: {found}")
    # The gate always fails if the CUDA test passes on no GPU, even if it failed before the upgrade.
    elif not is_rollback and not any(gpu["ok"] for gpu in run.outcome("verify_cuda").get("gpus") or ()):
        yield from [item for item in kernels if is_bad(item)][:1]


def wrong_driver(run: RunState, before: Mapping[str, Any], findings: Sequence[Finding]) -> Iterator[Finding]:
    """A rollback must load the old driver, unless `findings`, from before, show that another one was installed."""
    now = versions(run)["driver"]
    was_mismatched = any(item["check"] == "driver.loaded" and is_bad(item) for item in findings)
    if before.get("driver") not in (None, now) and not was_mismatched:
        yield finding("driver.loaded", "fail", "loaded driver", before["driver"], now or "none")


def reason(found: Sequence[Finding]) -> str:
    """One line, for the journal and the drain's reason."""
    first, more = found[0], f", and {len(found) - 1} more" if len(found) > 1 else ""
    what = waiting(first["expected"], first["found"]).rstrip(".") if first["check"] == PENDING else first["found"]
    what = what.partition("\n")[0]
    return f"{first['subject']}: {what} [{first['check']}]{more}"
