"""dnf-automatic, and the packages through which an update brings a new kernel."""

from __future__ import annotations

import os
from typing import Collection, Mapping, Sequence

from ..._core import blocks
from ..._core.files import HEADER, Changes, read_text
from ..._core.findings import Finding
from ..._overrides.model import overridden
from ..model import Installed
from . import dnf_conf, globs, kernels, lock_lines, notation, rpm, versionlock
from .conventions import AUTO_UPDATES_FILE

_TO_THE_JOURNAL = "emit_via = stdio"
_PROTECTION_FILE = "/etc/dnf/protected.d/gpufleet.conf"


def exempt(patterns: Sequence[str], changes: Changes) -> None:
    """The file has no folder for drop-ins. Its last value of a key counts, so our block repeats the site's excludes."""
    changes.file(_PROTECTION_FILE, "\n".join([f"# {HEADER}", *kernels.PROTECTED, ""]))
    text = read_text(AUTO_UPDATES_FILE) or ""
    sections = dnf_conf.parse(blocks.without(text), AUTO_UPDATES_FILE)
    theirs = sections.get("base", {})
    excluded = dict.fromkeys([*dnf_conf.words(theirs.get("excludepkgs", "")), *globs.covering(patterns)])
    lines = [
        "# Keep your own settings above this block, each below its [section].",
        *("[commands]", "reboot = never"),
        *("[base]", f"excludepkgs = {' '.join(excluded)}"),
    ]
    # rpm does not replace a file that we have made with the stock one, and without this line dnf-automatic sends mail.
    if (not text or _TO_THE_JOURNAL in blocks.content(text)) and "emit_via" not in sections.get("emitters", {}):
        lines += ["[emitters]", _TO_THE_JOURNAL]
    blocks.keep(AUTO_UPDATES_FILE, lines, False, changes)
    for path, section in ((AUTO_UPDATES_FILE, theirs), (dnf_conf.MAIN, dnf_conf.main())):
        if {"all", "main"}.intersection(dnf_conf.words(section.get("disable_excludes", ""))):
            changes.findings.append(overridden(path, "disable_excludes", "unset", "dnf-automatic ignores our excludes"))
    # Its [base] overrides dnf.conf. What dnf.conf does by itself is reported with the locks.
    culprit = versionlock.disabled_by({**dnf_conf.main(), **theirs}, AUTO_UPDATES_FILE)
    if culprit and not versionlock.read().disabled_by:
        changes.findings.append(versionlock.not_loaded(culprit))


def release(changes: Changes) -> None:
    changes.file(_PROTECTION_FILE, None)
    if blocks.content(read_text(AUTO_UPDATES_FILE) or ""):
        blocks.keep(AUTO_UPDATES_FILE, [], False, changes)
        if read_text(AUTO_UPDATES_FILE) == "":
            os.unlink(AUTO_UPDATES_FILE)


def kernel_packages(releases: Sequence[str], installed: Mapping[str, Installed]) -> set[str]:
    """The lock on a kernel's core covers all its parts."""
    return {kernels.package_name("core", release) for release in releases}.intersection(installed)


def undone_holds(names: Collection[str]) -> list[Finding]:
    """dnf adds up the lines for one name, so a line of the site's can allow what ours rules out."""
    locks = versionlock.read()
    held = [entry.rpm for entry in rpm.entries() if entry.rpm.key in names]
    # The last of each name is its newest.
    newest = {item.name: item for item in sorted(held, key=lambda item: notation.sort_key(item.version))}
    found = []
    for line in locks.theirs:
        for package in newest.values():
            allows = lock_lines.allows_newer_release if package.is_install_only else lock_lines.allows_another_version
            if allows(line, package):
                why = f"it lets {package.name} leave {package.version}"
                found.append(overridden(locks.path, f"the line {line}", "absent", why))
                break
    return found
