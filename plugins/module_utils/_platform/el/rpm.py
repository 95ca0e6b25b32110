"""rpm's database: what is installed, what is held, and what an interrupted transaction has left."""

from __future__ import annotations

import contextlib
import functools
import os
import re
import time
from dataclasses import dataclass
from typing import Collection, Iterable, Mapping, Sequence

from ..._core import state
from ..._core.files import peek
from ..._core.runner import run, which
from .. import file_lock
from ..model import Installed, Package, PackageChange
from . import dnf_conf, history, notation, versionlock
from .keys import INSTALL_ONLY, Rpm

QUERY_TIMEOUT_S = 120
#: The headers were verified when they were installed, and doing so again takes most of a query's time.
QUERY = ("rpm", "--nodigest", "--nosignature", "--query")
#: The packages of a transaction of ours that has begun and has not ended well. rpm itself keeps no such record.
UNDER_WAY = "rpm-transaction"
_FORMAT = (
    "%{NAME}\\t%{EVR}\\t%{ARCH}\\t%{INSTALLTIME}\\t%{INSTALLTID}"
    "\\t[%{REQUIRENEVRS};]\\t[%{CONFLICTNEVRS};]\\t[%{PROVIDENEVRS};]\\n"
)
#: Files, rpm's own features and the kernel's tens of thousands of symbols are left to dnf.
LEFT_TO_DNF = re.compile(r"/|(rpmlib|config|kernel|ksym|kmod|modalias|firmware)\(")
_DATABASES = ("/var/lib/rpm", "/usr/lib/sysimage/rpm")
_DNF_LOCK = "/var/lib/dnf/rpmdb_lock.pid"
#: From NEED_REBOOT in dnf-plugins-core's needs_restarting.py. A new kernel is noticed by its boot entry.
_NEED_REBOOT = ("glibc", "linux-firmware", "systemd", "dbus", "dbus-broker", "dbus-daemon", "microcode_ctl")


@dataclass(frozen=True)
class Entry:
    rpm: Rpm
    installed_s: int
    requires: Sequence[str]
    conflicts: Sequence[str]
    provides: Sequence[str]


def is_available() -> bool:
    return bool(which("rpm"))


def install_only_marks() -> set[str]:
    return {*INSTALL_ONLY, *dnf_conf.words(dnf_conf.main().get("installonlypkgs", ""))}


def _stamp() -> object:
    """Changes whenever the database does."""
    found = []
    for path in (f"{folder}/rpmdb.sqlite{suffix}" for folder in _DATABASES for suffix in ("", "-wal")):
        with contextlib.suppress(FileNotFoundError):
            status = os.stat(path)
            found.append((status.st_size, status.st_size and status.st_mtime_ns))
    return tuple(found) or object()


def entries() -> list[Entry]:
    """The last installed comes last. An interrupted upgrade leaves two versions of a package."""
    return _entries(_stamp())


@functools.lru_cache(maxsize=1)
def _entries(stamp: object) -> list[Entry]:
    listing = run([*QUERY, "--all", "--queryformat", _FORMAT], QUERY_TIMEOUT_S)
    return parse_database(listing.check("read rpm's database").stdout, install_only_marks())


def parse_database(text: str, marks: Collection[str]) -> list[Entry]:
    rows = (line.split("\t") for line in text.split("\n"))
    complete = (row for row in rows if len(row) == 8 and (row[3] + row[4]).isdecimal() and row[0] != "gpg-pubkey")
    found = []
    for name, version, architecture, installed_s, _transaction, *fields in sorted(
        complete, key=lambda row: row[4].zfill(20)
    ):
        requires, conflicts, provides = (
            [line for line in field.split(";") if line and not LEFT_TO_DNF.match(line)] for field in fields
        )
        rpm = Rpm.of(name, version, architecture, provides, marks)
        found.append(Entry(rpm, int(installed_s or 0), requires, conflicts, provides))
    return found


def providers(found: Iterable[Entry]) -> dict[str, list[Entry]]:
    by_name: dict[str, list[Entry]] = {}
    for entry in found:
        for name in {entry.rpm.name, *(line.partition(" ")[0] for line in entry.provides)}:
            by_name.setdefault(name, []).append(entry)
    return by_name


@functools.lru_cache(maxsize=1)
def _packages(stamp: object) -> dict[str, Package]:
    by_name = providers(_entries(stamp))

    @functools.lru_cache(maxsize=None)
    def by_key(line: str) -> str:
        """Most dependencies name a library or a feature. This names the packages that have it instead."""
        groups = notation.relations(notation.with_conditions_decided([line], by_name.__contains__))
        groups = [group for group in groups if not any(LEFT_TO_DNF.match(name) for name, _operator, _at in group)]
        return "\n".join(
            notation.render(other for need in group for other in _met_by(need, by_name)) for group in groups
        )

    return {
        entry.rpm.key: Package(
            entry.rpm.key,
            entry.rpm.version,
            depends="\n".join(dict.fromkeys(map(by_key, entry.requires))),
            conflicts="\n".join(entry.conflicts),
            provides="\n".join(entry.provides),
        )
        for entry in _entries(stamp)
    }


def _met_by(need: notation.Atom, by_name: Mapping[str, Sequence[Entry]]) -> list[notation.Atom]:
    name, operator, version = need
    candidates = by_name.get(name, ())
    if any(entry.rpm.key == name for entry in candidates):
        return [need]

    def is_met_by(entry: Entry) -> bool:
        offers = (line.split()[2:] for line in entry.provides if line.partition(" ")[0] == name)
        return not operator or any(not at or notation.satisfies(at[0], operator, version) for at in offers)

    return [(entry.rpm.key, "", "") for entry in candidates if is_met_by(entry)] or [need]


def installed() -> dict[str, Installed]:
    stamp, locks = _stamp(), versionlock.read()
    cut_off = set(state.load(UNDER_WAY).get("packages", ()))
    of_cut_off_dnf = functools.lru_cache(maxsize=1)(history.of_unfinished_transactions)
    has_plugin = versionlock.PACKAGE in _packages(stamp)
    found: dict[str, Installed] = {}
    for rpm in (entry.rpm for entry in _entries(stamp)):
        # A site may have installed two versions of its own package on purpose, with `rpm --install`.
        is_twice = rpm.key in found and (rpm.key in locks.ours or rpm.key in of_cut_off_dnf())
        condition = "half-installed" if is_twice or rpm.key in cut_off else "installed"
        found[rpm.key] = Installed(_packages(stamp)[rpm.key], has_plugin and locks.holds(rpm), condition)
    return found


def known() -> dict[str, Installed]:
    """Our lock outlasts its package, and would hide every other version of it."""
    gone = {key: Installed(Package(key, ""), True, "not-installed") for key in versionlock.read().ours}
    return {**gone, **installed()}


def unfinished(packages: Mapping[str, Installed]) -> list[str]:
    return [name for name, item in packages.items() if item.present and not item.complete]


def recover() -> None:
    """rpm's database needs nothing: SQLite plays its journal when it is opened."""


def finish_interrupted(retried: Collection[str]) -> None:
    """rpm can finish a package only by installing it again, which every transaction of ours does."""


def set_holds(hold: Iterable[str], release: Iterable[str], lock_timeout_s: float) -> None:
    present = {entry.rpm.key: entry.rpm for entry in entries()}
    versionlock.change({key: versionlock.lines_for(present[key], present.values()) for key in hold}, set(release))


def wait_for_lock(timeout_s: float) -> None:
    """dnf's lock is a file with its process id. rpm alone locks a file beside its database."""
    deadline = time.monotonic() + timeout_s
    while (pid := peek(_DNF_LOCK)).isdecimal() and (program := peek(f"/proc/{pid}/comm")):
        if time.monotonic() >= deadline:
            raise file_lock.timed_out("rpm", f"{program} (pid {pid})", timeout_s)
        time.sleep(file_lock.POLL_S)
    for path in filter(os.path.exists, (f"{folder}/.rpm.lock" for folder in _DATABASES)):
        with open(path, "a") as lock:
            file_lock.acquire(lock.fileno(), "rpm", deadline, timeout_s)


def owners(paths: Iterable[str]) -> dict[str, str]:
    wanted = set(paths)
    if not wanted:
        return {}
    argv = [*QUERY, "--queryformat", "[%{=NAME}\\t%{FILENAMES}\\n]", "--file", "--", *sorted(wanted)]
    rows = (line.partition("\t") for line in run(argv, QUERY_TIMEOUT_S).stdout.splitlines())
    # rpm finds /lib64/x under /usr/lib64/x, and lists it by the second name.
    by_real_path = {_in_real_folder(path): name for name, _tab, path in rows if path}
    return {path: by_real_path[_in_real_folder(path)] for path in wanted if _in_real_folder(path) in by_real_path}


def _in_real_folder(path: str) -> str:
    return os.path.join(os.path.realpath(os.path.dirname(path)), os.path.basename(path))


def last_change(pattern: str) -> PackageChange | None:
    return history.last_change(pattern)


def asks_for_reboot() -> bool:
    """As `dnf needs-restarting --reboothint` decides."""
    ticks = int(peek("/proc/1/stat").rpartition(")")[2].split()[19])
    booted_s = time.time() - time.clock_gettime(time.CLOCK_BOOTTIME) + ticks / os.sysconf("SC_CLK_TCK")
    return any(entry.rpm.name in _NEED_REBOOT and entry.installed_s > booted_s for entry in entries())
