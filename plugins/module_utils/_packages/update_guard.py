"""Keeps background updates away from the kernel, the stack and the services that jobs depend on."""

from __future__ import annotations

import re
from typing import Any, Mapping, Sequence

from .._core.errors import GpufleetError
from .._core.files import HEADER, Changes
from .._core.findings import finding
from .._frameworks import stored_secrets
from .._overrides import needrestart
from .._platform import auto_updates, database
from .._platform.model import package_names
from .._probes import kernels, services
from . import holds

NEEDRESTART_FILE = "/etc/needrestart/conf.d/gpufleet.conf"


def apply(params: Mapping[str, Any], changes: Changes) -> None:
    """The work of the module `update_guard`."""
    # Here, since this runs on every node, whatever has left the inventory.
    stored_secrets.remove(changes)
    exempt(params["patterns"], params["services"], changes)
    hold(params["hold_kernel"], params["packages"], changes, params["lock_timeout"])


def hold(hold_kernel: bool, extra: Sequence[str], changes: Changes, lock_timeout_s: float) -> None:
    installed = database.here().installed()
    for name in sorted(set(package_names(extra)) - set(installed)):
        remedy = "It is held by the first run after it is installed."
        changes.findings.append(finding("holds", "warn", name, "installed and held", "not installed", remedy))
    kernel = auto_updates.here().kernel_packages(kernels.in_use(), installed) if hold_kernel else set()
    owners = [(holds.SITE, set(extra) - kernel), (holds.KERNEL_POLICY, kernel)]
    # Whoever may be giving a package up goes first, so that the other can take it over in the same run.
    for owner, names in owners if hold_kernel else reversed(owners):
        holds.converge(owner, names, changes, lock_timeout_s)
    changes.findings += auto_updates.here().undone_holds({*kernel, *extra})


def exempt(package_patterns: Sequence[str], extra_services: Sequence[str], changes: Changes) -> None:
    """Both files are written even where the tool is not installed yet."""
    auto_updates.here().exempt(package_patterns, changes)
    exempt_from_needrestart(NEEDRESTART_FILE, [*services.PROTECTED, *extra_services], changes)


def exempt_from_needrestart(path: str, names: Sequence[str], changes: Changes) -> None:
    text = render_needrestart(names)
    changes.file(path, text)
    changes.findings += needrestart.check(path, text, names)


def render_needrestart(names: Sequence[str]) -> str:
    """Perl. Each entry is added to the site's table; assigning a new table would drop its own exemptions."""
    lines = [f"# {HEADER}"]
    for name in dict.fromkeys(re.sub(r"\.service$", "", name) for name in names):
        if not re.fullmatch(r"[A-Za-z0-9_][A-Za-z0-9_.-]*", name):
            raise GpufleetError(f"{name!r} cannot name a service.", "Give the unit's name, without an instance.")
        lines.append(rf"$nrconf{{override_rc}}{{qr(^{re.escape(name)}(\.service$|\@|$))}} = 0;")
    return "\n".join(lines) + "\n"
