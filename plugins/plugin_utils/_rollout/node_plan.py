"""Whether one node is upgraded, maintained, rolled back or left alone, and its lines in the printed plan."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from ...module_utils._core.errors import GpufleetError
from ...module_utils._core.findings import Finding, finding
from ...module_utils._core.reboot_reasons import RebootReason
from ...module_utils._guard.model import UNDRAINABLE
from ...module_utils._health.driver import reboot as checks
from ...module_utils._journal import claim, journal
from ...module_utils._journal.maintenance import OPEN as MAINTENANCE_OPEN
from ...module_utils._platform.model import KERNEL_SET
from .._core.host_list import host_list
from .._guard import claims, fleet, owners
from .._run.run_state import RunState
from .._stack import unmanaged
from . import maintenance, movement
from .maintenance import Work
from .movement import Versions

#: Maintenance is an `upgrade`. `release` only lifts the drain and the claim that a killed run has left.
Operation = Literal["upgrade", "rollback", "release", "none", "left_out"]
CHANGING = ("upgrade", "rollback")


@dataclass
class NodePlan:
    operation: Operation
    #: For the printed plan. For a node that is left out, the reason and the remedy.
    lines: list[str] = field(default_factory=list)
    #: Other nodes depend on it, so it gets a batch to itself.
    is_service_host: bool = False
    #: An earlier run began on it and did not finish.
    was_interrupted: bool = False
    #: The `id` of its run, when that `began`, and the versions that the node came `from`.
    last_upgrade: dict[str, Any] = field(default_factory=dict)
    #: Blockers, which stop the whole rollout.
    findings: list[Finding] = field(default_factory=list)
    versions_from: Versions = field(default_factory=dict)
    versions_to: Versions = field(default_factory=dict)
    #: The results of the passive checks. They decide which node is the canary, and block nothing.
    faults: list[Finding] = field(default_factory=list)
    warning_count: int = 0
    #: The steps that remove the kernels of earlier upgrades.
    old_kernels: list[dict[str, Any]] = field(default_factory=list)
    #: None in an upgrade or a rollback.
    maintenance: Work | None = None
    #: False only for maintenance in which nothing is known to need a reboot.
    may_reboot: bool = True


def of(run: RunState) -> Mapping[str, Any]:
    """The node's NodePlan, as its task has registered it. It has no `operation` if planning failed."""
    return run.outcome("upgrade_plan")


def hosts_to_change(runs: Mapping[str, RunState]) -> list[str]:
    return [host for host, run in runs.items() if of(run).get("operation") in CHANGING]


def make(
    run: RunState,
    kinds: Sequence[str],
    packages: Mapping[str, Any],
    consent: checks.Consent,
    work: Work | None = None,
    is_sick: bool = False,
) -> NodePlan:
    """Empty `kinds` ask for a rollback. `packages` is the result of the step `plan` of `upgrade_packages`.

    `work` is given for maintenance, which takes a node that `is_sick` even if an earlier run has done it.
    """
    node = run.node
    if not kinds or node.upgrade.phase == journal.GOING_BACK:
        plan = _rollback(run, packages["rollback"])
    else:
        plan = _maintenance(run, packages, work, is_sick) if work else _upgrade(run, kinds, packages)
    if plan.operation in CHANGING and run.is_client:
        plan = NodePlan(
            "left_out", ["a host of gpu_clients is never drained or rebooted", "Run site.yml without a tag."]
        )
    if plan.operation not in CHANGING and node.upgrade.claim:
        plan = NodePlan("release", ["an earlier run was interrupted; it is only returned to service"])
    if plan.operation in CHANGING and (reason := _obstacle(run, consent, plan.may_reboot)):
        plan = NodePlan("left_out", reason)
    if reason := _other_rollout(node.upgrade, kinds):
        plan = NodePlan("left_out", reason)
    plan.maintenance = plan.maintenance or work
    plan.is_service_host = bool(fleet.services_of(node, run.variables["group_names"]))
    plan.was_interrupted = bool(node.upgrade.claim) or node.upgrade.phase in journal.OPEN
    # A node whose maintenance has failed goes first too: what failed there would fail on the next.
    plan.was_interrupted |= bool(work) and node.upgrade.maintenance.phase in MAINTENANCE_OPEN
    plan.last_upgrade = {"id": node.upgrade.id, "began": node.upgrade.began, "from": packages["rollback"]["versions"]}
    plan.findings += owners.blockers(node.upgrade, run.setting("upgrade_take_over"))
    plan.findings += [item for item in run.plan["findings"] if item["check"] == claims.CHECK]
    return plan


def refuse_older_upgrades(runs: Mapping[str, RunState]) -> None:
    """On a node that a stopped rollout never reached, a rollback would undo the upgrade before it."""
    upgrades = {
        host: of(run)["last_upgrade"] for host, run in runs.items() if of(run).get("last_upgrade", {}).get("id")
    }
    latest = max(upgrades.values(), key=lambda item: item["began"], default=None)
    origins = [item["from"] for item in upgrades.values() if latest and item["id"] == latest["id"]]
    older = [
        host
        for host, item in upgrades.items()
        if item["from"] not in origins and of(runs[host])["operation"] == "rollback"
    ]
    if older:
        raise GpufleetError(
            f"The latest upgrade did not reach {host_list(older)}, where a rollback would undo an earlier one.",
            "Choose the nodes with --limit.",
        )


def refuse_needless_maintenance(runs: Mapping[str, RunState]) -> None:
    """With other hosts selected and nothing to carry on with, the operator may well mean a new maintenance."""
    if any(of(run).get("operation") != "none" for run in runs.values()):
        return
    if any(run.node.upgrade.maintenance.selection != of(run)["maintenance"]["selection"] for run in runs.values()):
        raise GpufleetError(
            f"{host_list(list(runs))} passed this maintenance already, in a run that did not finish all its nodes.",
            "To do it again, add -e maintenance_repeat=true.",
        )


def _blocker(subject: str, found: str, remedy: str) -> Finding:
    return finding("upgrade", "fail", subject, "", found, remedy)


def _other_rollout(last: journal.Summary, kinds: Sequence[str]) -> list[str]:
    """The reason and the remedy, if another kind of rollout has left the node unfinished."""
    is_maintenances = claim.is_for_maintenance(last.claim)
    is_open = last.maintenance.phase in MAINTENANCE_OPEN
    if maintenance.KIND in kinds:
        if (last.claim and not is_maintenances) or (last.phase in journal.OPEN and not is_open):
            return ["its upgrade or its rollback has not finished", "Run that again first."]
    # A rollback may be the repair that a failed maintenance needs.
    elif is_maintenances or (is_open and kinds):
        return ["its maintenance has not finished", "Run maintain.yml again first."]
    return []


def _obstacle(run: RunState, consent: checks.Consent, may_reboot: bool) -> list[str]:
    """The reason and the remedy, so that a node that could not be rebooted is not drained for nothing."""
    node, services = run.node, [*consent.serves, *run.node.shared_services]
    if hurt := checks.who_is_hurt(node, consent).only(UNDRAINABLE):
        return [str(hurt), hurt.remedy]
    if not may_reboot:
        return []
    if consent.is_controller:
        return ["it is running the playbook, and so is never rebooted", "Run it from another machine."]
    if not consent.allow_reboot:
        return ["gpufleet_allow_reboot is false", "Set it to true: this run reboots each node."]
    if services and not consent.allow_service_hosts:
        return [f"it is {services[0]}", "Set reboot_allow_service_hosts: true."]
    if node.gpu_roles.unrestored_mig and not run.plan["gpu"]["mig_before_reboot"]:
        return ["nothing would restore its MIG instances after the reboot", "Declare the layout in gpu_settings_mig."]
    return []


def _rollback(run: RunState, rollback: Mapping[str, Any]) -> NodePlan:
    upgrade = run.node.upgrade
    if upgrade.phase in ("", journal.ROLLED_BACK):
        return NodePlan("none", ["it has been rolled back" if upgrade.phase else "no upgrade is on record"])
    if (
        upgrade.phase == journal.DONE
        and upgrade.claim.get("purpose") == "upgrade"
        and upgrade.claim["id"] != upgrade.id
    ):
        # That upgrade was killed before it changed anything. The journal is of the one before.
        return NodePlan("none")
    recorded = rollback["versions"]
    targets = ", ".join(
        f"{title} {recorded[key]}" for key, title in movement.VERSION_TITLES.items() if recorded.get(key)
    )
    plan = NodePlan(
        "rollback", [f"roll back to {targets or 'its earlier packages'}", *movement.counts(rollback["steps"])]
    )
    plan.lines += [f"restore {path}" for path in rollback["files"]]
    if rollback["lacks"]:
        found = f"the node has no copy of {', '.join(rollback['lacks'])}"
        plan.findings.append(_blocker("rollback", found, "Put the old version in the inventory, and upgrade to it."))
    return plan


def _upgrade(run: RunState, kinds: Sequence[str], packages: Mapping[str, Any]) -> NodePlan:
    node, stack, is_gpu_node = run.node, run.stack, run.plan["is_gpu_node"]
    changing, kernel, runfile = (
        movement.changing_sets(packages),
        movement.target_kernel(run),
        movement.runfile_line(run),
    )
    has_work = {
        "driver": is_gpu_node and bool(changing or _reboot_reasons(run) or runfile),
        "ofed": "rdma" in changing or any(reason.kind == "ofed" for reason in node.reboot_requests),
        "kernel": kernel != node.running_kernel,
    }
    is_unfinished = node.upgrade.phase in journal.OPEN
    if not is_unfinished and is_gpu_node and not node.library_version:
        return NodePlan("left_out", ["it has no driver yet", "Run site.yml without a tag."])
    if not is_unfinished and not any(has_work[kind] for kind in kinds):
        if is_gpu_node and not stack.manages_driver:
            remedy = f"To upgrade them, {unmanaged.how_to_manage('nvidia_driver', stack)}."
            return NodePlan("left_out", ["its driver and its kernel are left alone", remedy])
        if run.is_client:
            return NodePlan("none", ["a client, which has no driver: site.yml moves its software"])
        return NodePlan("none", ["at the target"])
    return _moves(run, kinds, packages)


def _maintenance(run: RunState, packages: Mapping[str, Any], work: Work, is_sick: bool) -> NodePlan:
    node = run.node
    is_unfinished = node.upgrade.phase in journal.OPEN
    moves = bool(movement.changing_sets(packages) or movement.runfile_line(run) or is_unfinished)
    lacks_driver = run.plan["is_gpu_node"] and not node.library_version and not is_unfinished
    if not (node.pinned_sets or node.has_update_guard) or lacks_driver:
        return NodePlan("left_out", ["site.yml has not set it up yet", "Run site.yml first."])
    if maintenance.was_done(run, work) and not (is_sick or moves):
        day = node.upgrade.maintenance.since[:10]
        return NodePlan("none", [f"done on {day}, before this maintenance stopped (maintenance_repeat takes it again)"])
    plan = _moves(run, ["driver"], packages)
    if maintenance.is_past_tasks(run, work):
        plan.lines.insert(0, "finish the interrupted maintenance")
    else:
        plan.lines[:0] = [f"run {work.tasks}"] if work.tasks else []
        plan.lines.append("reboot" if work.reboots else "reboot only if that is needed")
    plan.lines += [f"reboot, because {reason}" for reason in packages["system_reboot_reasons"]]
    plan.findings += maintenance.forgotten_tasks(run, work)
    plan.maintenance = replace(work, moves_packages=moves)
    plan.may_reboot = bool(work.reboots or moves or _reboot_reasons(run) or packages["system_reboot_reasons"])
    return plan


def _reboot_reasons(run: RunState) -> list[RebootReason]:
    of_driver = checks.reasons(run.node) if run.plan["is_gpu_node"] and run.stack.manages_driver else ()
    return [*of_driver, *run.node.reboot_requests]


def _moves(run: RunState, kinds: Sequence[str], packages: Mapping[str, Any]) -> NodePlan:
    """The plan of a node that is to be changed."""
    node, is_unfinished = run.node, run.node.upgrade.phase in journal.OPEN
    changing, kernel, runfile = (
        movement.changing_sets(packages),
        movement.target_kernel(run),
        movement.runfile_line(run),
    )
    driver = runfile or movement.driver_line(run, changing.get("nvidia_driver"))
    lines = [driver] if driver else []
    if kernel != node.running_kernel:
        lines.append(f"kernel {node.running_kernel} -> {kernel}")
    lines += [
        movement.set_line(name, item, run) for name, item in changing.items() if name != "nvidia_driver" or not driver
    ]
    if is_unfinished:
        lines.append("finish the interrupted upgrade")
    else:
        lines += [f"reboot, because {reason}" for reason in _reboot_reasons(run)]
    steps = {
        step["name"]: step
        for name, item in packages["sets"].items()
        for step in item["steps"]
        if name in (*changing, KERNEL_SET)
    }
    lines += movement.counts([*steps.values(), *packages["old_kernels"]], packages["download_bytes"])
    findings = _missing_tags(run, kinds, changes_driver=bool(driver), changes_ofed="rdma" in changing)
    if run.setting("upgrade_needs_way_back"):
        findings += _rollback_blockers(run, packages, bool(runfile) and not is_unfinished)
    return NodePlan("upgrade", lines, findings=findings, old_kernels=packages["old_kernels"])


def _missing_tags(run: RunState, kinds: Sequence[str], changes_driver: bool, changes_ofed: bool) -> list[Finding]:
    upgrade = run.node.upgrade
    needed, why = set(), "the inventory changes the {} too"
    if upgrade.phase in journal.OPEN:
        needed, why = set(upgrade.kinds), "the interrupted upgrade had the tag {}_upgrade"
    if changes_driver:
        needed.add("driver")
    elif changes_ofed and "driver" not in kinds:
        needed.add("ofed")
    return [_blocker("tags", why.format(kind), f"Add the tag {kind}_upgrade.") for kind in sorted(needed - set(kinds))]


def _rollback_blockers(run: RunState, packages: Mapping[str, Any], needs_runfile: bool) -> list[Finding]:
    """What would make it impossible to roll this upgrade back."""
    node, findings = run.node, []
    if unavailable := packages["unavailable"]:
        found = f"no repository offers {', '.join(unavailable)} any more, and the node has no copy"
        remedy = "Use a mirror that has them. Or set upgrade_needs_way_back: false, and do without a rollback."
        findings.append(_blocker("rollback", found, remedy))
    if lost := packages["lost_dependencies"]:
        found = f"the old packages need {', '.join(lost)}, which has been removed, and could not be installed again"
        remedy = "Run site.yml with the versions that the node has. Or set upgrade_needs_way_back: false."
        findings.append(_blocker("rollback", found, remedy))
    has_runfile = node.runfile_driver and (node.has_runfile_copy or run.plan["files"]["driver"].get("rollback"))
    if needs_runfile and not has_runfile:
        remedy = "Give its url and sha256 in nvidia_driver_replace_runfile. Or set upgrade_needs_way_back: false."
        findings.append(_blocker("rollback", "there is no copy of the old runfile", remedy))
    return findings
