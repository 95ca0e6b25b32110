"""Whether a node would come back from a reboot with its driver."""

from __future__ import annotations

from typing import Iterator, Sequence

from ..._core.findings import Finding, finding, of_kind
from ..._platform import conventions
from ..._probes.essentials import Essentials

_CHECK, _SUBJECT = "driver.next_boot", "next boot"
_FAULTS = {
    "no_initramfs": "which has no initramfs",
    "initramfs_not_named": "whose entry in GRUB's menu names no initramfs",
    "missing_file": "whose entry in GRUB's menu names a file that is gone",
}


def next_boot(node: Essentials, releases: list[str]) -> Finding:
    """Fails unless each of the kernels can boot, has a module that matches the libraries, and may load it."""
    for item in blocks(node, releases):
        return item
    expected = f"a kernel with nvidia module {node.library_version or ''}".strip()
    for release in releases:
        module = node.kernels[release].nvidia_module
        if module is None or node.library_version not in (None, module.version):
            has = f"nvidia module {module.version}" if module else "no nvidia module"
            uses = "uses" if len(node.boot_candidates) == 1 else "may use"
            found = f"it {uses} kernel {release}, which has {has}"
            remedy = "Run site.yml before the node is rebooted."
            return of_kind("no_module", finding(_CHECK, "fail", _SUBJECT, expected, found, remedy, "site"))
    return next(cannot_boot(node, releases), finding(_CHECK, "pass", _SUBJECT, expected, ", ".join(releases)))


def cannot_boot(node: Essentials, releases: Sequence[str]) -> Iterator[Finding]:
    """A failed hook of a kernel's package, as DKMS's without headers, leaves a default entry with no initramfs."""
    system = conventions.of(node.os.id)
    for release in releases:
        if fault := node.kernels[release].boot_fault:
            command = system.INITRAMFS_COMMAND if fault == "no_initramfs" else system.RESTORE_KERNEL_COMMAND
            found = f"it uses kernel {release}, {_FAULTS[fault]}"
            remedy = f"Run `{command.format(release=release)}` before the node is rebooted."
            yield of_kind(fault, finding(_CHECK, "fail", _SUBJECT, "an entry that can boot", found, remedy))


def blocks(node: Essentials, releases: Sequence[str]) -> Iterator[Finding]:
    """The site's choices that keep the driver from loading, which no run takes away."""
    system = conventions.of(node.os.id)
    expected = "a kernel that may load the driver"
    if any(release.startswith(system.RESCUE_PREFIX) for release in node.boot_candidates[:1]):
        usual = "RELEASE" if node.running_kernel.startswith(system.RESCUE_PREFIX) else node.running_kernel
        found, remedy = "it uses the rescue entry", system.DEFAULT_KERNEL_REMEDY.format(release=usual)
        yield of_kind("rescue_entry", finding(_CHECK, "fail", _SUBJECT, expected, found, remedy))
    for block in dict.fromkeys(filter(None, (node.kernels[release].block for release in releases))):
        found = f"`{block.rule}` {f'in {block.path}' if block.path else 'on its command line'} keeps {block.module} out"
        remedy = f"Take that rule out of {block.path}."
        if not block.path:
            remedy = f"Take {block.module} out of module_blacklist {system.KERNEL_OPTIONS_HINT}."
        yield of_kind("blocked", finding(_CHECK, "fail", _SUBJECT, expected, found, remedy))
