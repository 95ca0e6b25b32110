"""Our lines in the list of dnf's versionlock plugin, which the site writes to as well.

`dnf versionlock delete` drops every comment, so no mark in the file could say which lines are ours. A record does.
"""

from __future__ import annotations

import functools
import glob
import os
import re
from dataclasses import dataclass, replace
from typing import Collection, Mapping, Sequence

from ..._core import state
from ..._core.files import read_text, write_sites_file
from ..._core.findings import OVERRIDDEN, Finding, finding, of_kind
from . import dnf_conf, lock_lines
from .keys import Rpm

PACKAGE = "python3-dnf-plugin-versionlock"
_CONFIG_FOLDER = "/etc/dnf/plugins"
#: dnf's own `pluginpath`, whichever Python runs it.
_PLUGIN_FOLDERS = "/usr/lib/python3*/*-packages/dnf-plugins"
_LIST = "/etc/dnf/plugins/versionlock.list"
_RECORD = "versionlock"
#: Each needs the core of its own release. With only the core locked, `dnf upgrade` would fail as a whole.
_KERNEL_PARTS = (
    *("", "-core", "-modules", "-modules-core", "-modules-extra", "-modules-extra-matched", "-modules-internal"),
    *("-modules-partner", "-devel", "-devel-matched", "-uki-virt", "-uki-virt-addons"),
)


@dataclass(frozen=True)
class Locks:
    path: str
    lines: list[str]
    #: By the held package, the lines that we wrote for it.
    ours: dict[str, list[str]]
    #: Every line that we have written or were about to write.
    written: frozenset[str]
    #: The file that keeps dnf from loading the plugin, if one does.
    disabled_by: str | None

    @functools.cached_property
    def theirs(self) -> list[str]:
        """Lines that are the site's, although we may need the same."""
        return [line for line in self.lines if line not in self.written]

    @functools.cached_property
    def _theirs(self) -> lock_lines.ByName:
        return lock_lines.ByName(self.theirs)

    def holds(self, package: Rpm) -> bool:
        if self.disabled_by:
            return False
        if package.key in self.ours and set(self.ours[package.key]) <= set(self.lines):
            return True
        if package.is_install_only:
            return any(lock_lines.matches(line, package) for line in self._theirs.about(package.name))
        return any(lock_lines.names(line, package.name) for line in self._theirs.about(package.name))


def read() -> Locks:
    main = dnf_conf.main()
    path = _setting("locklist", main)[0] or _LIST
    lines, record = lock_lines.entries(read_text(path) or ""), state.load(_RECORD)
    written = frozenset(record.get("written", ()))
    return Locks(path, lines, record.get("held", {}), written, disabled_by(main, dnf_conf.MAIN))


def _setting(name: str, main: Mapping[str, str]) -> tuple[str, str]:
    """A setting of the plugin, and the file that gives it. dnf reads one in each folder, and the last counts."""
    for folder in reversed(dnf_conf.words(main.get("pluginconfpath", _CONFIG_FOLDER))):
        path = os.path.join(folder, "versionlock.conf")
        if (value := dnf_conf.read(path).get("main", {}).get(name)) is not None:
            return value, path
    return "", ""


def disabled_by(main: Mapping[str, str], main_file: str) -> str | None:
    """The file that keeps a dnf with these main settings from loading the plugin, if one does."""
    enabled, config = _setting("enabled", main)
    if dnf_conf.is_off(enabled):
        return config
    if dnf_conf.is_off(main.get("plugins")):
        return main_file
    usual = glob.glob(_PLUGIN_FOLDERS)
    folders = dnf_conf.words(main["pluginpath"]) if "pluginpath" in main else usual
    if any(os.path.isfile(f"{folder}/versionlock.py") for folder in folders):
        return None
    if "pluginpath" in main and set(usual).isdisjoint(map(os.path.normpath, folders)):
        return main_file
    # The settings come in the plugin's package. If they are absent too, it has just not been installed yet.
    stock_config = f"{_CONFIG_FOLDER}/versionlock.conf"
    return stock_config if os.path.exists(stock_config) else None


def not_loaded(path: str) -> Finding:
    found = finding(
        OVERRIDDEN,
        "fail",
        path,
        "dnf loads the plugin versionlock",
        "it does not, so no lock is in force",
        f"Correct `plugins`, `pluginpath` or `enabled` there. If none is at fault, run `dnf reinstall {PACKAGE}`.",
    )
    return of_kind("locks_not_in_force", found)


def lines_for(package: Rpm, installed: Collection[Rpm]) -> list[str]:
    """A kernel's core stands for all its parts, even those that are installed later."""
    flavour = re.fullmatch(r"(kernel(?:-[a-z0-9]+)*)-core", package.name)
    if not (flavour and package.is_install_only) or flavour[1].endswith("-modules"):
        return [package.lock_line]
    # A part that exists only once stays where it is, as a metapackage does on Debian. It keeps its kernel installed.
    single = {item.name: item for item in installed if not item.is_install_only}
    names = (flavour[1] + part for part in _KERNEL_PARTS)
    return [single.get(name, replace(package, name=name)).lock_line for name in names]


def change(hold: Mapping[str, Sequence[str]], release: Collection[str]) -> None:
    """`hold` has the new lines of each package. No line of the site's is touched."""
    locks = read()
    ours = {**{key: lines for key, lines in locks.ours.items() if key not in release}, **hold}
    wanted = {line for lines in ours.values() for line in lines}.difference(locks.theirs)
    old = read_text(locks.path)
    outdated = locks.written - wanted
    kept = "".join(f"{line}\n" for line in (old or "").splitlines() if line.strip() not in outdated)
    text = kept + "".join(f"{line}\n" for line in sorted(wanted.difference(locks.lines)))
    # Claimed first: after an interruption, a line of ours must not look like the site's.
    state.save(_RECORD, {"held": locks.ours, "written": sorted(locks.written | wanted)})
    if text != (old or ""):
        write_sites_file(locks.path, text)
    if ours:
        state.save(_RECORD, {"held": ours, "written": sorted(wanted)})
    else:
        state.forget(_RECORD)
