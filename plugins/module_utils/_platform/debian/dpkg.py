"""dpkg's database: what is installed, what is held, and who has the lock."""

from __future__ import annotations

import contextlib
import functools
import os
import re
import shlex
import time
from typing import Collection, Iterable, Iterator, Mapping

from ..._core.files import list_dir, peek
from ..._core.runner import run, which
from .. import file_lock
from ..model import Installed, Package, PackageChange
from . import apt_history

#: A CUDA toolkit is several gigabytes, and a DKMS build takes minutes for each kernel.
LONG_TIMEOUT_S = 4 * 3600
_QUERY_TIMEOUT_S = 60
#: For apt's programs. Even one that only reads would otherwise write its caches anew when they are out of date.
NO_CACHE_FILES = ("-o", "Dir::Cache::pkgcache=", "-o", "Dir::Cache::srcpkgcache=")
_FIELDS = (
    *("Package", "Architecture", "Version", "db:Status-Want", "db:Status-Status"),
    *("Pre-Depends", "Depends", "Conflicts", "Breaks", "Provides"),
)
#: The file by which an updated package asks for a reboot.
REBOOT_FLAG = "/run/reboot-required"

#: No question is asked, and needrestart, which Ubuntu lets restart services unasked, stays out of it.
QUIET = {
    "DEBIAN_FRONTEND": "noninteractive",
    "APT_LISTCHANGES_FRONTEND": "none",
    "NEEDRESTART_SUSPEND": "1",
    "NEEDRESTART_MODE": "l",
}
#: The site's version of a configuration file wins.
KEEP_CONFIGURATION = ("--force-confdef", "--force-confold")


def is_available() -> bool:
    return bool(which("dpkg-query"))


def admin_directory() -> str:
    return os.environ.get("DPKG_ADMINDIR", "/var/lib/dpkg")


def apt_directory(setting: str) -> str:
    answer = run(["apt-config", "shell", "path", f"{setting}/d"], _QUERY_TIMEOUT_S).check("ask apt for its paths")
    return shlex.split(answer.stdout)[0].partition("=")[2]


@functools.lru_cache(maxsize=None)
def architecture() -> str:
    return run(["dpkg", "--print-architecture"], _QUERY_TIMEOUT_S).check("ask dpkg for the architecture").stdout.strip()


def known() -> dict[str, Installed]:
    """Every package that dpkg knows. One of a foreign architecture is keyed `name:arch`, as apt prints it."""
    template = "\\t".join(f"${{{name}}}" for name in _FIELDS) + "\\n"
    listing = run(["dpkg-query", "--show", f"--showformat={template}"], _QUERY_TIMEOUT_S)
    return parse_database(listing.check("read dpkg's database").stdout, architecture())


def parse_database(text: str, native: str) -> dict[str, Installed]:
    found = {}
    for values in (line.split("\t") for line in text.split("\n")):
        if len(values) == len(_FIELDS):
            name, arch, version, want, state, pre_depends, depends, conflicts, breaks, provides = values
            name = name if arch in (native, "all", "") else f"{name}:{arch}"
            package = Package(name, version, "", f"{pre_depends},{depends}", f"{conflicts},{breaks}", provides)
            found[name] = Installed(package, held=want == "hold", state=state)
    return found


def installed() -> dict[str, Installed]:
    return {name: item for name, item in known().items() if item.present}


def unfinished(packages: Mapping[str, Installed]) -> list[str]:
    """What an interrupted or failed dpkg left half done."""
    names = [name for name, item in packages.items() if item.present and not item.complete]
    return [*names, "dpkg's journal"] if has_journal() else names


def has_journal() -> bool:
    return any(name.isdigit() for name in list_dir(os.path.join(admin_directory(), "updates")))


def status() -> str:
    """The status file as it will be once the journal has been played into it."""
    return run(["dpkg-query", "--status"], _QUERY_TIMEOUT_S).check("read dpkg's database").stdout


def recover() -> None:
    """apt refuses to work while dpkg has a journal. The package that failed may well fail again here."""
    if has_journal():
        _configure_pending()


def finish_interrupted(retried: Collection[str]) -> None:
    packages = installed()
    if not all(name in retried and "triggers" not in packages[name].state for name in unfinished(packages)):
        _configure_pending()


def _configure_pending() -> None:
    run(["dpkg", *KEEP_CONFIGURATION, "--force-hold", "--configure", "--pending"], LONG_TIMEOUT_S, env=QUIET)


def set_holds(hold: Iterable[str], release: Iterable[str], lock_timeout_s: float) -> None:
    packages = known()
    held = (name for name in release if name in packages and packages[name].held)
    selections = {**dict.fromkeys(hold, "hold"), **dict.fromkeys(held, "install")}
    if not selections:
        return
    # dpkg refuses a bare name that is installed for two architectures.
    exact = {name.partition(":")[0] for name in packages if ":" in name}
    names = (f"{name}:{architecture()}" if name in exact else name for name in selections)
    lines = "".join(f"{name} {selection}\n" for name, selection in zip(names, selections.values()))
    # Unlike apt-get, neither dpkg nor apt-mark can wait for the lock.
    with _lock(lock_timeout_s):
        result = run(["dpkg", "--set-selections"], _QUERY_TIMEOUT_S, {"DPKG_FRONTEND_LOCKED": "1"}, lines.encode())
    result.check("set the holds")


def wait_for_lock(timeout_s: float) -> None:
    """For apt's downloads too, whose lock apt-get itself never waits for."""
    archives = apt_directory("Dir::Cache::archives")
    os.makedirs(archives, exist_ok=True)
    deadline = time.monotonic() + timeout_s
    with open(os.path.join(archives, "lock"), "a") as downloads:
        file_lock.acquire(downloads.fileno(), "dpkg", deadline, timeout_s)
    with _lock(timeout_s):
        pass


@contextlib.contextmanager
def _lock(timeout_s: float) -> Iterator[None]:
    deadline = time.monotonic() + timeout_s
    with open(os.path.join(admin_directory(), "lock-frontend"), "a") as frontend:
        file_lock.acquire(frontend.fileno(), "dpkg", deadline, timeout_s)
        # A dpkg whose front end was killed runs on, holding only the inner lock.
        with open(os.path.join(admin_directory(), "lock"), "a") as inner:
            file_lock.acquire(inner.fileno(), "dpkg", deadline, timeout_s)
        yield


def owners(paths: Iterable[str]) -> dict[str, str]:
    """The package that owns each path, for the paths that one does."""
    paths = list(paths)
    if not paths:
        return {}
    listing = run(["dpkg-query", "--search", "--", *paths], _QUERY_TIMEOUT_S).stdout
    return {path: name for name, path in re.findall(r"^([^\s:,]+)[^/]*: (/.*)$", listing, re.MULTILINE)}


def last_change(pattern: str) -> PackageChange | None:
    return apt_history.last_change(peek(apt_history.PATH), pattern)


def asks_for_reboot() -> bool:
    return os.path.exists(REBOOT_FLAG)
