"""The reboot step's decision for one node."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from ...module_utils._boot.did_not_help import reboot_did_not_help
from ...module_utils._core.findings import Finding, pending
from ...module_utils._core.reboot_reasons import RebootReason, describe, were_tried
from ...module_utils._guard.model import Answer
from ...module_utils._health.driver import reboot as checks
from ...module_utils._health.driver.next_boot import cannot_boot, next_boot
from ...module_utils._node.node import Node
from ...module_utils._probes.driver import RIVALS
from .._core.modes import Mode
from .._guard import fleet
from .._run.run_state import RunState

_INSTALLS = ("nvidia_driver_packages", "nvidia_driver_runfile")


@dataclass(frozen=True)
class Decision:
    reboot: bool = False
    reasons: list[RebootReason] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    #: Who a pending reboot would disrupt.
    hurt: Answer = field(default_factory=Answer)


def consent(run: RunState, is_controller: bool, dependents: Answer | None = None) -> checks.Consent:
    settings, variables = run.plan["settings"], run.variables
    groups = variables.get("group_names", ())
    return checks.Consent(
        allow_reboot=settings["gpufleet_allow_reboot"],
        allow_service_hosts=settings["reboot_allow_service_hosts"],
        is_controller=is_controller,
        ignored_work=tuple(settings["gpufleet_ignored_work"]),
        serves=tuple(role for group, role in fleet.SERVICE_GROUPS.items() if group in groups),
        elsewhere=fleet.lost_peers(run.node, variables) + (dependents or Answer()),
    )


def reasons(node: Node, run: RunState) -> list[RebootReason]:
    if run.mode is Mode.UNINSTALL:
        # Any boot unloads what has been removed.
        removed = run.outcome("uninstall_removal").get("reboot_for") or ()
        return list(map(RebootReason.load, removed)) if node.boot_id == run.node.boot_id else []
    node = _as_after_install(node, run)
    if not run.plan["settings"]["nouveau_blocked"]:
        node = replace(node, loaded_modules=[name for name in node.loaded_modules if name not in RIVALS])
    # Only what a task of this run has asked for: the inventory may have changed since an earlier request was stored.
    asked = [RebootReason.load(why) for item in run.outcomes().values() for why in item.get("reboot_for") or ()]
    requests = [why for why in asked if run.check_mode or why in node.reboot_requests]
    checks_driver = run.stack.manages_driver and _needs_driver(node, run)
    return list(dict.fromkeys([*(checks.reasons(node) if checks_driver else ()), *requests]))


def _needs_driver(node: Node, run: RunState) -> bool:
    if run.mode is Mode.UNINSTALL:
        return False
    return bool(run.plan["is_gpu_node"] and node.without_gpus(run.plan["settings"]["gpufleet_ignored_gpus"]).gpus)


def decide(node: Node, run: RunState, given: checks.Consent) -> Decision:
    why = reasons(node, run)
    if not why:
        return Decision()
    if run.is_client:
        remedy = "Reboot it yourself at a time that suits its users, and run site.yml again."
        return Decision(False, why, [pending_reboot(why, "a host of gpu_clients is never rebooted", remedy)])
    if were_tried(why, node.reboot_did_not_help):
        return Decision(False, why, [reboot_did_not_help(why)])
    # A rollback goes to the driver that it has put back, whatever the inventory asks for.
    is_rollback = bool(run.outcome("upgrade_restore"))
    driver = (None if is_rollback or run.mode is Mode.UNINSTALL else run.stack.driver) or node.library_version or ""
    blocked = checks.obstacle(_as_after_install(node, run), given, driver)
    if run.is_pending(*_INSTALLS) and not is_rollback:
        blocked = blocked or ("the driver's packages are still pending", "Converge the driver first.")
    elif refusal := _against_the_next_boot(_with_initramfs(node) if run.would_change("nouveau") else node, run):
        return Decision(False, why, [{**refusal, "subject": "reboot refused: next boot"}])
    if blocked and run.mode is Mode.UNINSTALL:
        blocked = blocked[0], blocked[1].replace(", then run site.yml again", "")
    if blocked:
        return Decision(False, why, [pending_reboot(why, *blocked)], checks.who_is_hurt(node, given))
    return Decision(True, why)


def _against_the_next_boot(node: Node, run: RunState) -> Finding | None:
    if _needs_driver(node, run) and not run.would_change(*_INSTALLS, "nvidia_driver_build"):
        upcoming = next_boot(node, node.boot_candidates)
        return None if upcoming["status"] == "pass" else upcoming
    return next(cannot_boot(node, node.boot_candidates), None)


def _with_initramfs(node: Node) -> Node:
    """As a real run would have left it."""
    built = {
        name: replace(item, boot_fault=None) for name, item in node.kernels.items() if item.boot_fault == "no_initramfs"
    }
    return replace(node, kernels={**node.kernels, **built})


def pending_reboot(why: list[RebootReason], reason: str, remedy: str) -> Finding:
    return pending("reboot", f"reboot (needed as {describe(why)})", reason, remedy)


def _as_after_install(node: Node, run: RunState) -> Node:
    """In check mode the node is as it was. This is what a real run would have made of it."""
    if run.would_change(*_INSTALLS) and not run.is_pending(*_INSTALLS):
        node = replace(node, library_version=None, unfinished_packages=[])
    if run.would_change("gpu_settings_mig_stored"):
        node = replace(node, gpu_roles=replace(node.gpu_roles, unrestored_mig=[]))
    if run.would_change("nvidia_driver_options"):
        node = replace(node, driver_options_changed=True)
    return node
