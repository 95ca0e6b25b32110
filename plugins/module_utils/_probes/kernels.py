"""The running kernel, the one that boots next, and what each has for building and loading the driver."""

from __future__ import annotations

import glob
import os
import re
from dataclasses import dataclass

from .._core.files import kernel_value, peek
from .._core.runner import run
from .._platform import kernel_layout
from . import module_rules

#: Debian renames the module, so that several variants can be installed at once.
_MODULE_NAMES = ("nvidia", "nvidia-current", "nvidia-current-open")
_COMPILER = re.compile(r'^CONFIG_CC_VERSION_TEXT="\S*?(gcc-\d+) ', re.MULTILINE)
#: The modules that a role loads, and that a kernel may keep in a package of its own.
_OPTIONAL_MODULES = ("mlx5_ib", "ib_umad", "ib_uverbs", "rdma_ucm", "ib_ipoib", "nfsd", "rpcrdma")


@dataclass(frozen=True)
class DriverModule:
    version: str
    #: open or proprietary.
    kernel_modules: str


@dataclass(frozen=True)
class Kernel:
    release: str
    has_headers: bool
    #: The package of the compiler that built it, as in gcc-12. None where it names the default one.
    compiler: str | None
    nvidia_module: DriverModule | None
    #: Of the modules that a role may load, those that it does not have.
    lacks: tuple[str, ...] = ()
    #: What would keep the driver from being loaded into it.
    block: module_rules.Block | None = None
    #: If it boots next, what would keep it from starting at all: a `grub_menu.Fault`.
    boot_fault: str | None = None


def running() -> str:
    return kernel_value("/proc/sys/kernel/osrelease")


def boot_candidates() -> list[str]:
    """The kernel that boots next. Where the boot loader does not say which, every one that might, newest first."""
    layout = kernel_layout.here()
    chosen, _arguments = layout.default_entry()
    return [chosen] if chosen else layout.bootable() or [running()]


def in_use() -> list[str]:
    """The running kernel, and the next one if it is another."""
    return list(dict.fromkeys((running(), boot_candidates()[0])))


def describe(release: str) -> Kernel:
    has_headers = os.path.isdir(f"/lib/modules/{release}/build")
    default, arguments = kernel_layout.here().default_entry()
    block = module_rules.block(release, arguments if default == release else ())
    fault = kernel_layout.here().boot_fault() if default == release else None
    return Kernel(release, has_headers, _compiler(release), nvidia_module(release), _lacking(release), block, fault)


def compilers() -> list[str]:
    """Of every kernel that has headers. DKMS builds for all of them, and one failure fails the installation."""
    releases = (path.split("/")[3] for path in glob.glob("/lib/modules/*/build"))
    return sorted(set(filter(None, map(_compiler, releases))))


def _compiler(release: str) -> str | None:
    named = _COMPILER.search(peek(f"/boot/config-{release}") or peek(f"/lib/modules/{release}/build/.config"))
    return named[1] if named else None


def _lacking(release: str) -> tuple[str, ...]:
    """Nothing is known of a kernel that has no folder of modules, such as a container's."""
    listed = peek(f"/lib/modules/{release}/modules.dep")
    if not listed:
        return ()
    listed += "\n" + peek(f"/lib/modules/{release}/modules.builtin")
    return tuple(name for name in _OPTIONAL_MODULES if f"/{name}.ko" not in listed)


def nvidia_module(release: str) -> DriverModule | None:
    for name in _MODULE_NAMES:
        fields = dict(re.findall(r"^(\w+): +(.*)$", run(["modinfo", "-k", release, name], 30).stdout, re.MULTILINE))
        if "version" in fields:
            return DriverModule(fields["version"], "open" if "MIT" in fields.get("license", "") else "proprietary")
    return None
