"""Decides each node's standing, by comparing the steps that a run should have made with the results that it has."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import date
from typing import Any, cast

from ...module_utils._core.findings import (
    DRIFT,
    PENDING,
    SECURITY_UPDATES,
    UNREACHABLE,
    UNTESTED,
    Finding,
    Status,
    finding,
    is_bad,
)
from ...module_utils._health import causes
from ...module_utils._health.model import Facts
from .._acceptance import carried, owed
from .._clients import agreement
from .._components import registry
from .._components.model import Stage
from .._core.modes import Mode
from .._fleet import outliers
from .._run.run_state import RunState
from . import drift, earlier, slots, waivers
from .model import Entry, NodeReport, Report, Standing
from .next_runs import with_next_run
from .summary import Fleet

#: The stages that must have a result before a node is ok. In any other mode no node is ok, and no waiver applies.
_REQUIRED_STAGES = {
    Mode.SITE: (Stage.VERIFY,),
    Mode.AUDIT: (Stage.PREFLIGHT, Stage.CONVERGE, Stage.VERIFY),
    Mode.VERIFY: (Stage.VERIFY,),
    Mode.RESUME: (Stage.VERIFY, Stage.ACCEPTANCE),
    Mode.ACCEPTANCE: (Stage.VERIFY, Stage.ACCEPTANCE, Stage.ALL_REDUCE, Stage.FABRIC),
    Mode.ALL_REDUCE: (Stage.VERIFY, Stage.ALL_REDUCE),
    Mode.FABRIC: (Stage.FABRIC,),
    Mode.UPGRADE_FORWARD: (Stage.VERIFY,),
    Mode.UPGRADE_BACK: (Stage.VERIFY,),
}
#: In these modes, a step that --tags or --skip-tags leaves out is reported as not tested, and is no failure.
_TAKE_TAGS = (Mode.SITE, Mode.AUDIT, Mode.ALL_REDUCE)
#: These runs print what is worth knowing about the stack, once for all nodes.
_WITH_NOTES = (Mode.PREFLIGHT, Mode.SITE)
_MOST_CHARACTERS = 1000
_CURES = {name: step.cures for name, step in registry.STEPS.items()}


def decide(
    runs: Mapping[str, RunState],
    active: Collection[str],
    today: date,
    waiting: Collection[str] = (),
    stored: Report | None = None,
) -> Fleet:
    """`active` are the hosts that are still in the play, and `waiting` those of them whose batch has not begun.

    `stored` is the fleet's report as it was before this run.
    """
    findings = {host: _findings(run, host in active) for host, run in runs.items()}
    _fail_if_none_was_tested(runs, findings)
    for host, items in agreement.disagreements(runs).items():
        findings[host] += items
    for host, run in runs.items():
        if host in active and not run.has_stopped:
            findings[host] += _untested_findings(run, host in waiting)
    health = {host: run.outcome("verify_health") for host, run in runs.items()}
    for host, known in (stored["gpus"]["nodes"] if stored and "gpus" in stored else {}).items():
        if "facts" in health.get(host, ()) and not (runs[host].setting("gpufleet_hardware") or runs[host].is_client):
            ignored = runs[host].setting("gpufleet_ignored_gpus") or ()
            counted = [slot for slot in known["slots"] if slot["pci_address"] not in ignored]
            findings[host] = slots.with_the_vanished(findings[host], health[host]["facts"], counted)
    compared = outliers.compare(
        [
            outliers.Peer(
                host,
                read["facts"],
                findings[host],
                read["pins"],
                runs[host].setting("gpufleet_hardware"),
                runs[host].is_client,
            )
            for host, read in health.items()
            if "facts" in read
        ]
    )
    nodes, ledger, failures, kept = [], waivers.Ledger(today), earlier.failures(stored), {}
    for host, run in runs.items():
        peer = compared.get(host)
        granted = run.setting("verify_waivers") or () if run.mode in _REQUIRED_STAGES else ()
        # Any other run would list such a waiver as unused.
        granted = [item for item in granted if item["check"] != SECURITY_UPDATES or run.mode is Mode.AUDIT]
        own = peer.added_to(findings[host]) if peer else findings[host]
        entries = ledger.apply(host, [*own, *earlier.not_repeated(failures.get(host, ()), run)], granted)
        entries, kept[host] = entries[: len(own)], entries[len(own) :]
        if "facts" in health[host]:
            entries += [cast("Entry", earlier.reminder(item)) for item in kept[host] if is_bad(item)]
            entries += _untested_if_smi_is_waived(entries)
        entries = [with_next_run(item, run) for item in causes.trace(entries, _CURES)]
        nodes.append(
            NodeReport(
                name=host,
                standing=standing(entries),
                findings=entries,
                facts=health[host].get("facts") or Facts(),
                peers=peer.peers if peer else None,
                outliers=peer.outliers if peer else [],
                is_gpu_node=not run.is_client
                and (run.plan.get("is_gpu_node", True) or bool(health[host].get("facts"))),
                is_client=run.is_client,
            )
        )
    notes = (note for run in runs.values() if run.mode in _WITH_NOTES for note in run.plan.get("notes", ()))
    # Only a run that made every check can tell that a waiver is unused.
    return Fleet(nodes, ledger.report() if compared else [], kept, list(dict.fromkeys(notes)))


def _untested_if_smi_is_waived(entries: Sequence[Entry]) -> list[Entry]:
    """While nvidia-smi reports a fault, no kernel is run on any GPU. A waiver does not change that."""
    if not any(item["check"] == "gpu.smi" and "waiver" in item for item in entries):
        return []
    found = "nvidia-smi reports a fault, so not every check of the GPUs was made."
    return [cast("Entry", finding(UNTESTED, "warn", "not tested", "", found))]


def standing(items: Sequence[Entry]) -> Standing:
    checks = {item["check"] for item in items if "waiver" not in item}
    faults = {item["check"] for item in items if is_bad(item)} - {PENDING, UNTESTED}
    if UNREACHABLE in checks:
        return "unreachable"
    if any(not check.startswith(DRIFT) for check in faults):
        return "failed"
    if any(check.startswith(DRIFT) for check in checks):
        return "drifted"
    if PENDING in checks:
        return "pending"
    return "untested" if UNTESTED in checks else "ok"


def unanswered(run: RunState) -> list[str]:
    """The steps that should have run on the node, and have no result."""
    stages = set(_REQUIRED_STAGES.get(run.mode, ()))
    # Check mode's "ok" also says that nothing would change. A host without GPUs has no other checks than its roles'.
    # Tags can leave out a role whose work no check of verification would miss.
    if run.mode is Mode.SITE and (run.check_mode or not run.plan["is_gpu_node"] or has_tags(run)):
        stages |= {Stage.PREFLIGHT, Stage.CONVERGE}
    if run.mode is Mode.UPGRADE_FORWARD and not run.plan["is_gpu_node"]:
        stages.add(Stage.CONVERGE)
    # On a node that site.yml has never run on, the audit runs no role, and says so.
    if run.mode is Mode.AUDIT and run.plan["is_as_found"]:
        stages = {Stage.VERIFY}
    return [
        name
        for name, step in registry.STEPS.items()
        if step.stage in stages
        and owed.is_due(step, run)
        and (not run.outcome(name) or (step.must_answer and run.outcome(name).get("skipped")))
    ]


def has_tags(run: RunState) -> bool:
    return "all" not in run.variables.get("ansible_run_tags", ["all"]) or bool(run.variables.get("ansible_skip_tags"))


def _untested_findings(run: RunState, is_waiting: bool) -> list[Finding]:
    def untested(status: Status, found: str, remedy: str = "") -> list[Finding]:
        return [finding(UNTESTED, status, "not tested", "", found, remedy)]

    if is_waiting:
        return untested("warn", "The run has not reached this node yet.")
    if "node" not in run.plan:
        return untested("unknown", "The run did not contact this node.", "Run the playbook from its start.")
    if run.mode is Mode.UNINSTALL:
        return _after_uninstall(run)
    # A rollback runs too few roles to vouch for a host without GPUs.
    if run.mode not in _REQUIRED_STAGES or (run.mode is Mode.UPGRADE_BACK and not run.plan["is_gpu_node"]):
        return untested("skip", "This run has not verified it.")
    if not run.plan["stack"]:
        # Planning failed. Its findings are reported even if the tags have left out the step that shows them.
        given = [item for outcome in run.outcomes().values() for item in outcome.get("findings") or ()]
        return [item for item in run.plan["findings"] if item not in given]
    missing = unanswered(run)
    if not missing:
        return []
    roles = ", ".join(dict.fromkeys(map(registry.role_of, missing)))
    if has_tags(run) and run.mode in _TAKE_TAGS:
        roles = "verify" if "verify_health" in missing else roles
        # To run one role is the everyday use of site.yml, and no cause for a warning.
        return untested("skip" if run.mode is Mode.SITE else "warn", f"The tags left out {roles}.")
    return untested("unknown", f"No result came from {roles}.", "Fix any error above, and run the whole playbook.")


def _after_uninstall(run: RunState) -> list[Finding]:
    """No node is ok: it is either no longer looked after, or not finished."""
    if run.outcome("uninstall_removal").get("is_done"):
        found = "It would be uninstalled." if run.check_mode else "It is no longer managed."
        return [finding(UNTESTED, "skip", "not tested", "", found)]
    if any(item["check"] == PENDING or is_bad(item) for item in run.findings()):
        return []
    return [finding(UNTESTED, "unknown", "not tested", "", "No result came from uninstall.", "Run the whole playbook.")]


def _fail_if_none_was_tested(runs: Mapping[str, RunState], findings: dict[str, list[Finding]]) -> None:
    """A test may skip busy nodes, but one that has skipped every node has shown nothing."""
    is_test = all(run.mode in (Mode.FABRIC, Mode.ALL_REDUCE) and not run.check_mode for run in runs.values())
    has_skipped_all = is_test and all(any(item["check"] == UNTESTED for item in items) for items in findings.values())
    if has_skipped_all or all(map(owed.is_passed_over, runs.values())):
        for host, items in findings.items():
            findings[host] = [{**item, "status": "unknown"} if item["check"] == UNTESTED else item for item in items]


def _findings(run: RunState, is_active: bool) -> list[Finding]:
    found, errors = run.findings(), list(_errors(run, is_active))
    if run.mode is Mode.ACCEPTANCE:
        found = owed.weigh(found, run)
    if run.mode in _REQUIRED_STAGES:
        found += carried.findings(run)
    if run.mode in (Mode.VERIFY, Mode.ALL_REDUCE, Mode.RESUME, Mode.ACCEPTANCE, Mode.AUDIT):
        found = [{**item, "status": "fail"} if item["check"] == PENDING else item for item in found]
    # An uninstall that had to wait has not done what it was run for. The reboot after it may wait.
    if run.mode is Mode.UNINSTALL and not run.check_mode and not run.outcome("uninstall_removal").get("is_done"):
        found = [{**item, "status": "fail"} if item["check"] == PENDING else item for item in found]
    if run.mode is Mode.AUDIT and run.plan.get("stack"):
        found += drift.audited(run, is_whole=not errors and not unanswered(run))
    elif run.mode is Mode.SITE and run.check_mode:
        found += drift.findings(run, "warn")
    return [*found, *errors]


def _errors(run: RunState, is_active: bool) -> Iterator[Finding]:
    results: dict[str, Mapping[str, Any]] = {"gpufleet": run.plan, **run.outcomes()}
    unreachable = next((result for result in results.values() if result.get(UNREACHABLE)), None)
    errors = {step: result for step, result in results.items() if result.get("failed")}
    # site_error repeats a step's error. It is needed only if the task that failed is not a declared step.
    if len(errors) > 1:
        errors.pop("site_error", None)
    if unreachable:
        # Only the end of ssh's message. The rest names the host, which would keep equal findings from merging.
        cause = str(unreachable.get("msg") or "").strip().rpartition("\n")[2].rpartition(": ")[2][:_MOST_CHARACTERS]
        found = f"It did not answer: {cause.rstrip('.')}." if cause else "It did not answer."
        yield finding(UNREACHABLE, "unknown", "unreachable", "", found, "Check its power, its network and its sshd.")
    elif errors:
        for step, result in errors.items():
            found = str(result.get("msg") or "See the failed task above.").strip()[:_MOST_CHARACTERS]
            place = "" if step == "site_error" else f" in {registry.role_of(step)}"
            item = finding("error", "unknown", f"stopped by an error{place}", found=found)
            yield {**item, "step": step} if step in registry.STEPS else item
    elif not is_active:
        yield finding("error", "unknown", "stopped by an error", found="See the failed task above.")
