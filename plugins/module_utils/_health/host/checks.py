"""Has the server the cores and the memory that it should, room on its disks, and its packages held?"""

from __future__ import annotations

from typing import Collection, Iterator, Mapping, Sequence

from ..._core.findings import WHOLE_NODE, Finding, Status, finding, measured, of_kind
from ..._core.hardware import Hardware
from ..._platform import conventions, package_groups
from ..._probes.essentials import Essentials
from ..._probes.machine import Machine
from ..model import Context

#: The kernel keeps 1.6% of memory for its page tables, and firmware and a crash kernel take a few GiB. One missing
#: module of 32 is 3.1%.
_USABLE_SHARE, _RESERVED_GIB = 0.975, 6
_FULL_PERCENT = 95
_OR_PROFILE = "If the node is built that way, give gpufleet_hardware a mapping of its own."


def server(context: Context, machine: Machine, disk_use: Mapping[str, int]) -> list[Finding]:
    return [*size(machine, context.settings.hardware, context.is_virtual), *disks(disk_use)]


def size(machine: Machine, hardware: Hardware | None, is_virtual: bool) -> Iterator[Finding]:
    """A guest is seldom given all of its host."""
    short: Status = "warn" if is_virtual else "fail"
    cores, memory = (hardware.cpu_cores, hardware.memory_gib) if hardware else (None, None)
    for check, figure, subject, expected, least, found, remedy in (
        ("host.cpu", "cpu_cores", "CPU cores", cores, cores, machine.cpu_cores, "Look at `lscpu` and the BMC's log."),
        (
            "host.memory",
            "memory_gib",
            "memory in GiB",
            memory,
            memory and memory * _USABLE_SHARE - _RESERVED_GIB,
            machine.memory_gib,
            "Look for a failed module with `dmidecode -t memory` and in the BMC's log.",
        ),
    ):
        if not least:
            item = finding(check, "skip", subject, found="gpufleet_hardware states none; only peers are compared")
        elif found is None:
            item = finding(check, "unknown", subject, str(expected), "the kernel does not say")
        else:
            status: Status = "pass" if found >= least else short
            item = finding(check, status, subject, str(expected), f"{found:.0f}", f"{remedy} {_OR_PROFILE}")
        yield measured(item, {WHOLE_NODE: {figure: found and round(found, 1)}})


def disks(use: Mapping[str, int]) -> Iterator[Finding]:
    expected = f"less than {_FULL_PERCENT}% full"
    full = {mount: percent for mount, percent in use.items() if percent >= _FULL_PERCENT}
    for mount, percent in full.items():
        yield finding("host.disk", "warn", f"disk {mount}", expected, f"{percent}% full", "Free some space.")
    if not full:
        yield finding("host.disk", "pass" if use else "unknown", "disks", expected, "" if use else "df did not answer")


def holds(
    node: Essentials, ours: Mapping[str, Collection[str]], loose: Collection[str], without_gpus: bool = False
) -> list[Finding]:
    """`ours` has the packages that the collection has held, by their set. `loose` are installed and not held."""
    freed = {owner: sorted(set(names).intersection(loose)) for owner, names in ours.items()}
    lifted = [_lifted(owner, names) for owner, names in freed.items() if names]
    if without_gpus and not lifted:
        is_held = finding("host.holds", "pass", "holds", "the stack held", "it is")
        return [is_held if any(ours.values()) else finding("host.holds", "skip", "holds", found="nothing is held")]
    return lifted or [_driver_hold(node, any(ours.values()), loose)]


def _lifted(owner: str, names: Sequence[str]) -> Finding:
    more = f" and {len(names) - 3} more" if len(names) > 3 else ""
    found, remedy = f"{', '.join(names[:3])}{more}: no longer held", "Run site.yml, which holds them again."
    return of_kind(owner, finding("host.holds", "fail", "holds", "the stack held", found, remedy, "site"))


def _driver_hold(node: Essentials, has_ours: bool, loose: Collection[str]) -> Finding:
    driver = package_groups.members(node.packages, package_groups.DRIVER_LIBRARY)
    # DGX OS is meant to follow its own updates.
    if node.os.dgx_name is None and set(driver).intersection(loose):
        found = "the driver is not, so an update can move its libraries under the loaded module"
        return finding(
            "host.holds",
            "warn",
            "holds",
            "the driver held",
            found,
            f"Run site.yml, or `{conventions.of(node.os.id).HOLD_COMMAND}` it.",
            "site",
        )
    if has_ours or (driver and node.os.dgx_name is None):
        return finding("host.holds", "pass", "holds", "the stack held", "it is")
    return finding("host.holds", "skip", "holds", found="the driver is DGX OS's own, or comes from no package")
