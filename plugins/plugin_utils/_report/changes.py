"""What has changed on the nodes from one run to the next. A change that many nodes share is listed once."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, get_args

from ...module_utils._probes.nvidia_smi.names import without_serial
from .model import Change, ChangeKind, Changes, History, KnownCause, Slot, State
from .slots import identity, is_another, paired
from .states import alike


class _Change(NamedTuple):
    kind: ChangeKind
    subject: str = ""
    old: str | None = None
    new: str | None = None
    check: str | None = None


def of_run(run: str, history: Mapping[str, History]) -> Changes:
    checked = {host: own for host, own in history.items() if own["run"] == run}
    earlier = {host: own["before"] for host, own in checked.items() if own["before"]}
    hosts: dict[_Change, list[str]] = {}
    for host, before in earlier.items():
        for change in dict.fromkeys(_between(before, checked[host]["latest"])):
            hosts.setdefault(change, []).append(host)
    kinds = get_args(ChangeKind)
    ordered = sorted(hosts, key=lambda change: (kinds.index(change.kind), -len(hosts[change])))
    return Changes(
        compared=list(earlier),
        first_checked=[host for host in checked if host not in earlier],
        since=sorted({before["checked"] for before in earlier.values()}),
        items=[_item(change, hosts[change]) for change in ordered],
    )


def changed_hosts(changes: Changes) -> set[str]:
    return {host for item in changes["items"] for host in item["hosts"]}


def _item(change: _Change, hosts: list[str]) -> Change:
    kind, subject, old, new, check = change
    return {"kind": kind, "subject": subject, "check": check, "from": old, "to": new, "hosts": hosts}


def _between(old: State, new: State) -> Iterator[_Change]:
    if old["standing"] != new["standing"]:
        yield _Change("standing", "", old["standing"], new["standing"])
    if old["quarantined_since"] != new["quarantined_since"]:
        yield _Change("quarantine_begun" if new["quarantined_since"] else "quarantine_ended")
    yield from _gpus(old["slots"], new["slots"])
    yield from _causes(old["causes"], new["causes"])
    for key, version in new["versions"].items():
        if old["versions"].get(key, version) != version:
            yield _Change("version", key, old["versions"][key], version)


def _gpus(earlier: Sequence[Slot], slots: Sequence[Slot]) -> Iterator[_Change]:
    olds, _left = paired(slots, earlier)
    for new, old in zip(slots, olds, strict=True):
        address = new["pci_address"]
        if not old:
            if any(map(identity, earlier)) and identity(new):
                yield _Change("gpu_added", address, None, identity(new))
        elif new["is_missing"]:
            if not old["is_missing"]:
                yield _Change("gpu_lost", address, identity(old))
        elif is_another(old, new):
            yield _Change("gpu_replaced", address, identity(old), identity(new))
        elif old["is_missing"]:
            yield _Change("gpu_back", address, identity(old), identity(new))


def _causes(earlier: Sequence[KnownCause], causes: Sequence[KnownCause]) -> Iterator[_Change]:
    """A subject loses its serial number, which would keep the same fault of many nodes apart."""
    for new in causes:
        same, subject = alike(new, earlier), without_serial(new["subject"])
        blamed = {device for old in same for device in old["devices"]}
        if not same or (blamed and not blamed.issuperset(new["devices"])):
            yield _Change("cause_new", subject, None, new["grade"], new["check"])
        elif all(old["grade"] != new["grade"] for old in same):
            yield _Change("cause_changed", subject, same[0]["grade"], new["grade"], new["check"])
    for old in earlier:
        if not alike(old, causes):
            yield _Change("cause_gone", without_serial(old["subject"]), old["grade"], None, old["check"])
