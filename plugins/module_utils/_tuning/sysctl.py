"""The site's own kernel parameters: in a drop-in for the next boot, and live now."""

from __future__ import annotations

import re
from typing import Mapping

from .._core import state
from .._core.files import HEADER, Changes, peek
from .._core.findings import Status, finding
from . import jobs, paths, side_effects, sysctl_files

HUGEPAGES = "vm.nr_hugepages"
#: For each key, the value that it had `before` us and the one that we `set`.
_STATE = "tuning-sysctl"
#: Huge pages are lost to everything else, so a pool of more than this leaves the node to the OOM killer.
_MOST_OF_MEMORY = 0.9


def _holds(key: str, value: str) -> bool:
    return sysctl_files.same(value, sysctl_files.live(key))


class DropIn:
    """`begin` comes before tuned is restarted and `finish` after it, since tuned undoes its own values as it stops."""

    def __init__(self, wanted: Mapping[str, str | None], changes: Changes) -> None:
        self.changes = changes
        self.values = {key: value for key, value in sorted(wanted.items()) if value is not None}
        self._to_set: dict[str, str] = {}
        self._in_force: dict[str, str] = {}
        self._refuse_too_many_hugepages()

    def begin(self) -> None:
        lines = [f"# {HEADER}", *(f"{key} = {value}" for key, value in self.values.items())]
        self.changes.file(paths.SYSCTL_DROP_IN, "".join(f"{line}\n" for line in lines) if self.values else None)
        record = state.load(_STATE).get("keys", {})
        winners = sysctl_files.at_boot(self.values)
        to_set = {key: value for key, value in self.values.items() if self._is_to_set(key, winners[key])}
        self._in_force = {key: value for key, value in self.values.items() if _holds(key, value)}
        to_restore = {}
        for key in set(record) - set(self.values):
            value, found = winners[key].value if key in winners else record[key]["before"], sysctl_files.live(key)
            is_still_ours = sysctl_files.same(record[key]["set"], found) and not sysctl_files.same(value, found)
            if found is not None and is_still_ours and not side_effects.danger(key, found, value):
                to_restore[key] = value
        work = dict(sorted({**to_restore, **to_set}.items()))
        if work and jobs.put_off(f"set {', '.join(work)}", "a job may depend on the present value", self.changes):
            return
        for key, value in work.items():
            self.changes.note(f"sysctl {key}", sysctl_files.live(key) or "", value, "reconfigure")
        self._to_set = to_set
        if self.changes.check_mode:
            return
        for key, value in to_restore.items():
            self._set(key, value)
        record = {key: entry for key, entry in record.items() if key in self.values}
        for key, value in to_set.items():
            record[key] = {"before": sysctl_files.live(key), **record.get(key, {}), "set": value}
        if record:
            state.save(_STATE, {"keys": record})
        else:
            state.forget(_STATE)

    def finish(self) -> None:
        for key, value in {**self._in_force, **self._to_set}.items():
            if not (self.changes.check_mode or _holds(key, value)):
                self._set(key, value)

    def after_run(self, key: str) -> str | None:
        """The live value, as a real run would have left it."""
        return (self.changes.check_mode and self._to_set.get(key)) or sysctl_files.live(key)

    def _is_to_set(self, key: str, winner: sysctl_files.Assignment) -> bool:
        value, found = self.values[key], sysctl_files.live(key)
        if not sysctl_files.same(value, winner.value):
            remedy = f"Take {key} out of that file, or out of the inventory."
            self._report("fail", key, f"{key} is overridden by {winner.file}, which sets {winner.value}", remedy)
            return False
        if found is None:
            self._report(
                "warn", key, "this kernel has no such key", "Check its spelling, or load the module that has it."
            )
        return found is not None and not sysctl_files.same(value, found)

    def _set(self, key: str, value: str) -> None:
        refusal = sysctl_files.write(sysctl_files.path(key), value)
        found = sysctl_files.live(key)
        if refusal:
            self._report("fail", key, f"the kernel refused {value}: {refusal}", "Correct it in the inventory.", value)
        elif not sysctl_files.same(value, found):
            pool = "Free memory is too fragmented. Reboot the node: the pages are set aside at boot."
            self._report(
                "fail", key, found or "", pool if key == HUGEPAGES else "Write it as the kernel prints it.", value
            )

    def _refuse_too_many_hugepages(self) -> None:
        kib = {name: int(size) for name, size in re.findall(r"^(\w+): +([0-9]+) kB", peek(paths.MEMORY), re.MULTILINE)}
        pages = self.values.get(HUGEPAGES, "")
        if pages.isdigit() and kib.get("Hugepagesize"):
            most = int(kib["MemTotal"] * _MOST_OF_MEMORY) // kib["Hugepagesize"]
            if int(pages) > most:
                found = f"{most} pages of {kib['Hugepagesize']} KiB fill {_MOST_OF_MEMORY:.0%} of this node's memory"
                self._report("fail", HUGEPAGES, found, "It was not set. Ask for fewer.")
                del self.values[HUGEPAGES]

    def _report(self, status: Status, key: str, found: str, remedy: str, wanted: str = "") -> None:
        self.changes.findings.append(finding("tuning.sysctl", status, key, wanted or self.values[key], found, remedy))
