"""Checks the Xids of the GPUs and the SXids of the NVSwitches."""

from __future__ import annotations

from typing import Collection, Iterable, Iterator, Sequence

from ..._core.findings import Finding, Run, finding, measured, needs_root, of_kind
from ..._probes.kernel_log import Event, Log
from ..._probes.nvidia_smi import names
from ..._probes.nvidia_smi.gpu import Info
from ..gpus import errors
from .codes import BEYOND_RESET, CLEAN_UP, RECOVERY_CHANGED, Action, describe
from .incidents import Incident, gather

_MAX_NAMED = 3
#: Where the driver has asked for nothing, a reset would leave no trace, and the finding would stay.
_RESET_BY_REBOOT: tuple[str, Run] = ("Drain the node and reboot it, which resets the GPU.", "reboot")
_SWITCH = "Drain the node and reboot it; see Fabric Manager's log. If it returns, call the vendor."


def verify(
    log: Log, smi: Info, ignored: Collection[str], has_nvswitches: bool, is_root: bool, recovered: Collection[str] = ()
) -> list[Finding]:
    """`ignored` and `recovered` hold PCI addresses. All but the ignored are checked, since a GPU may have left the bus.

    `recovered` has the GPUs for which the driver, asked after the log was read, wants no recovery.
    """
    ignored_slots = set(map(_slot, ignored))
    xids = [event for event in log.events if event.kind == "Xid" and event.slot not in ignored_slots]
    incidents = gather(xids, set(map(_slot, recovered)))
    gpus = [_xid(alike, smi) for alike in _same_cause(item for item in incidents if not item.is_cured)]
    cured = ", ".join(dict.fromkeys(f"Xid {item.cause.code}" for item in incidents if item.is_cured))
    for item in _coverage("gpu.xid", "GPUs", "Xid", log, is_root, is_clean=not gpus):
        is_cured = cured and item["status"] == "pass"
        gpus.append({**item, "found": f"{item['found']} since the recovery from {cured}"} if is_cured else item)
    switches = [_sxid(events) for events in _alike(event for event in log.events if event.kind == "SXid")]
    if switches or has_nvswitches:
        switches += _coverage("nvswitch.sxid", "NVSwitches", "SXid", log, is_root, is_clean=not switches)
    else:
        switches = [finding("nvswitch.sxid", "skip", "NVSwitches", found="does not apply: none is on the PCI bus")]
    return [*gpus, *switches]


def may_be_cured(log: Log, smi: Info) -> bool:
    """Whether the driver has logged a recovery action for a GPU that now shows none."""
    asked = {event.slot for event in log.events if event.recovery}
    return not asked.isdisjoint(map(_slot, wanting_no_recovery(smi)))


def wanting_no_recovery(smi: Info) -> list[str]:
    """The PCI addresses of the GPUs that say so themselves."""
    recovered = (gpu for gpu in smi["gpus"] if gpu["recovery_action"] == "None" and not gpu["reset_required"])
    return [gpu["pci_address"] for gpu in recovered if gpu["pci_address"] and not gpu["lost"]]


def _slot(address: str) -> str:
    return address.partition(".")[0]


def _same_cause(incidents: Iterable[Incident]) -> list[Incident]:
    """Each GPU's incidents with one cause as one, the fatal ones first."""
    groups: dict[tuple[str, bool, int], Incident] = {}
    for item in incidents:
        key = item.cause.slot, not item.is_fatal, item.cause.code
        groups.setdefault(key, Incident(item.cause, [], item.is_fatal)).events += item.events
    return [groups[key] for key in sorted(groups)]


def _alike(events: Iterable[Event]) -> list[list[Event]]:
    groups: dict[tuple[str, int, bool], list[Event]] = {}
    for event in events:
        groups.setdefault((event.slot, event.code, bool(event.is_fatal)), []).append(event)
    return [groups[key] for key in sorted(groups)]


def _times(events: Sequence[Event]) -> str:
    return "once" if len(events) == 1 else f"{len(events)} times"


def _some(words: Collection[object]) -> str:
    return ", ".join(map(str, list(words)[:_MAX_NAMED])) + (" and others" if len(words) > _MAX_NAMED else "")


def _counted(item: Finding, events: Sequence[Event]) -> Finding:
    """Each fatal code of a device has a count of its own."""
    first = events[0]
    count = len(events) if item["status"] == "fail" else None
    figures = {f"{first.slot}.0 {first.kind} {first.code}": {"fatal_events_since_boot": count}}
    if count and events[-1].time_s is not None:
        item = {**item, "logged_s": events[-1].time_s}
    return measured(item, figures, [f"{first.slot}.0"])


def _subject(event: Event, smi: Info) -> str:
    """A GPU that has left the bus has no index, and only the log still has its serial."""
    for gpu in smi["gpus"]:
        if _slot(gpu["pci_address"] or "") == event.slot:
            return names.name(gpu["index"], gpu["pci_address"], gpu["serial"] or event.serial)
    return names.name(None, f"{event.slot}.0", event.serial)


def _xid(incident: Incident, smi: Info) -> Finding:
    cause, events = incident.cause, incident.events
    own = [event for event in events if (event.slot, event.code) == (cause.slot, cause.code)]
    found = f"Xid {cause.code} ({describe(cause.code).meaning}), {_times(own)}"
    if instances := sorted({event.instance for event in own if event.instance is not None}):
        found += f", in MIG instance {_some(instances)}"
    if not incident.is_fatal and (programs := sorted({event.process for event in events if event.process})):
        found += f", from {_some(programs)}"
    # Not as "Xid 13", or a waiver of that would cover this graver finding.
    if others := dict.fromkeys(event.code for event in events if event.code not in (cause.code, RECOVERY_CHANGED)):
        named = (
            f"{code} ({describe(code).meaning})" if describe(code).action in BEYOND_RESET else str(code)
            for code in others
        )
        found += f", with code {', '.join(named)}"
    if incident.recovery:
        found += f"; the driver says {incident.recovery}"
    if incident.is_fatal:
        item = finding(
            "gpu.xid", "fail", _subject(cause, smi), "no fatal Xid since boot", found, *_fatal_remedy(incident)
        )
    else:
        item = finding("gpu.xid", "warn", _subject(cause, smi), "no Xid since boot", found, _warning_remedy(incident))
    return of_kind(str(cause.code), _counted(item, own))


def _fatal_remedy(incident: Incident) -> tuple[str, Run | None]:
    if incident.gravest in BEYOND_RESET:
        return BEYOND_RESET[incident.gravest], None
    now, next_run = errors.recovery(incident.recovery) if incident.recovery else _RESET_BY_REBOOT
    return f"{now} {describe(incident.cause.code).further}".strip(), next_run


def _warning_remedy(incident: Incident) -> str:
    code = describe(incident.cause.code)
    if code.action in (Action.UNSTATED, Action.WORKFLOW_XID_45):
        return code.further or "Nothing needs to be done."
    has_ended_a_job = any(event.code == CLEAN_UP for event in incident.events) or code.action is Action.RESTART_APP
    now = "Restart the program." if has_ended_a_job else "It needs no action by itself."
    return f"{now} {code.further}".strip()


def _sxid(events: list[Event]) -> Finding:
    first = events[0]
    subject, found = f"NVSwitch {first.slot}.0", f"SXid {first.code} ({first.text}), {_times(events)}"
    if first.is_fatal:
        item = finding("nvswitch.sxid", "fail", subject, "no fatal SXid since boot", found, _SWITCH, "reboot")
        return _counted(item, events)
    remedy = "If it recurs, see Fabric Manager's log."
    return _counted(finding("nvswitch.sxid", "warn", subject, "no SXid since boot", found, remedy), events)


def _coverage(check: str, subject: str, kind: str, log: Log, is_root: bool, is_clean: bool) -> Iterator[Finding]:
    expected = f"no {kind} since boot"
    if log.source is None and not is_root:
        remedy = "Run with become, or as a member of systemd-journal."
        yield needs_root(check, subject, "the kernel log", expected, remedy)
    elif log.problem:
        found = f"the kernel log {'was read in part' if log.source else 'could not be read'}: {log.problem}"
        yield finding(check, "unknown", subject, expected, found, "Run `journalctl -k` and `dmesg` on the node.")
    elif is_clean:
        yield finding(check, "pass", subject, expected, f"none in {log.source}")
