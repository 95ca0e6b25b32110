"""The finding: the unit in which preflight, verification and pending work are reported."""

from __future__ import annotations

from typing import Literal, Mapping, Sequence, TypedDict

Status = Literal["pass", "warn", "fail", "unknown", "skip"]
#: A run of this collection: a playbook, or site.yml with that tag. `check` is site.yml in check mode, and `peers`
#: is verify.yml with the node's peers. `reboot` is maintain.yml with a reboot.
Run = Literal[
    "site",
    "check",
    "driver_upgrade",
    "kernel_upgrade",
    "ofed_upgrade",
    "opensm",
    "nfs_server",
    "preflight",
    "verify",
    "peers",
    "audit",
    "fabric",
    "all_reduce",
    "lock",
    "resume",
    "uninstall",
    "reboot",
    "acceptance",
]

#: Work that a run put off is a `warn` finding with this check and the component as its subject.
PENDING = "pending"
#: A node that a test skipped has a `warn` finding with this check, and is not counted as ok.
UNTESTED = "untested"
#: What site.yml would change has a finding whose check is this and the role's name, as in drift.cuda.
DRIFT = "drift."
#: The `kind` of drift that is only a restart or a rebuild.
FOLLOW_UP = "follow_up"
#: The `kind` of a check that is skipped in a dry run, since it fails only until the planned work is done.
PLANNED = "planned"
#: What someone else has installed, and a run would replace unasked, has a `fail` finding with this check.
EXISTING = "existing"
#: A file of the site's that overrides one of our drop-ins is the subject of a finding with this check.
OVERRIDDEN = "overridden"
#: A file that the site wrote at a path of ours, and that is left alone or backed up, has a finding with this check.
SITES_OWN = "sites_own"
#: Only the audit makes this check, of the security updates that a hold keeps back.
SECURITY_UPDATES = "host.security_updates"
#: A node that did not answer has one `unknown` finding with this check.
UNREACHABLE = "unreachable"
#: The device in `figures` that stands for the node as a whole.
WHOLE_NODE = "node"


class _Required(TypedDict):
    check: str
    status: Status
    subject: str
    expected: str
    found: str
    remedy: str


class Cause(TypedDict):
    check: str
    subject: str


class Finding(_Required, total=False):
    """`expected`, `found` and `remedy` are for people. What code decides by is in the other keys."""

    #: What is at fault, by names that outlast a reboot, such as PCI addresses. Without it, `subject` is that name.
    devices: list[str]
    #: What the check has read, by device and then by the figure's name. An upgrade's gate compares these.
    figures: dict[str, dict[str, float]]
    #: Why the check has no result: its probe hung or crashed, or it needs root. No waiver covers either.
    unread: Literal["probe_failed", "needs_root"]
    #: Which fault of the check it is, or which package set it is about. The table of causes matches on this.
    kind: str
    #: What to run next. A check names the run that fixes the fault, if there is one. Otherwise the verdict
    #: names the run that repeats the check.
    next_run: Run
    #: The finding of the same node that is the cause of this one.
    follows_from: Cause
    #: For a fatal line of the kernel's log, when it was last logged, in seconds since the boot.
    logged_s: float
    #: How many reboots have not cured the fault, once they are enough to call for a new part.
    reboots_outlived: int
    #: The declared step that gave it.
    step: str


def finding(
    check: str,
    status: Status,
    subject: str,
    expected: str = "",
    found: str = "",
    remedy: str = "",
    next_run: Run | None = None,
) -> Finding:
    """A finding. One that passes carries no remedy, so a check can build both outcomes in one call."""
    item = Finding(
        check=check,
        status=status,
        subject=subject,
        expected=expected,
        found=found,
        remedy="" if status == "pass" else remedy,
    )
    if next_run and status not in ("pass", "skip"):
        item["next_run"] = next_run
    return item


def measured(item: Finding, figures: Mapping[str, Mapping[str, float | None]], devices: Sequence[str] = ()) -> Finding:
    """The finding with those of the figures that could be read, and with the devices that it blames."""
    read = {
        device: {
            name: int(value) if isinstance(value, bool) else value
            for name, value in values.items()
            if value is not None
        }
        for device, values in figures.items()
    }
    result = item.copy()
    if any(read.values()):
        result["figures"] = {**item.get("figures", {}), **{device: values for device, values in read.items() if values}}
    if devices and item["status"] not in ("pass", "skip"):
        result["devices"] = list(devices)
    return result


def of_kind(kind: str, item: Finding) -> Finding:
    return {**item, "kind": kind} if is_raised(item) else item


def needs_root(check: str, subject: str, what: str, expected: str = "", remedy: str = "") -> Finding:
    """A check that was skipped, and that root could have made."""
    item = finding(check, "skip", subject, expected, f"could not be read without root: {what}", remedy)
    return {**item, "unread": "needs_root"}


def pending(component: str, work: str, reason: str, remedy: str, next_run: Run | None = None) -> Finding:
    """Work that was put off: what is left to do, why it waits, and how to get it done."""
    return finding(PENDING, "warn", component, work, reason, remedy, next_run)


def waiting(work: str, reason: str) -> str:
    """A pending finding's `expected` and `found`, as one sentence."""
    return f"Cannot yet {work}, because {reason.rstrip('.')}."


def is_raised(item: Finding) -> bool:
    return item["status"] not in ("pass", "skip")


def is_bad(item: Finding) -> bool:
    """Unknown is never a pass."""
    return item["status"] in ("fail", "unknown")
