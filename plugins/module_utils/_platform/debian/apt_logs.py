"""apt's history log, with the older ones that logrotate has kept."""

from __future__ import annotations

import glob
import gzip
import re
import zlib

from ..._core.files import MAX_FILE_BYTES
from ..model import Logged
from . import dpkg

#: Every release has passed these to apt-get, in this order, and apt logs its command line.
_OUR_OPTIONS = "--allow-change-held-packages --ignore-hold -o APT::Solver=internal -o APT::Get::AutomaticRemove=false"
_PACKAGE = re.compile(r"([a-z0-9][a-z0-9+.-]*):([a-z0-9]+) \(")


def transactions() -> list[Logged]:
    current = f"{dpkg.apt_directory('Dir::Log')}history.log"
    numbered = {path: re.fullmatch(r"\.([0-9]+)(\.gz)?", path[len(current) :]) for path in glob.glob(f"{current}.*")}
    ages = {path: int(match[1]) for path, match in numbered.items() if match}
    found: list[Logged] = []
    for path in (*sorted(ages, key=lambda path: -ages[path]), current):
        try:
            found += parse(_read(path), dpkg.architecture())
        except FileNotFoundError:
            continue
        except (OSError, EOFError, zlib.error):
            # What came before may have been undone in the part that is lost.
            found = []
    return found


def _read(path: str) -> str:
    with gzip.open(path, "rb") if path.endswith(".gz") else open(path, "rb") as stream:
        return stream.read(MAX_FILE_BYTES).decode("utf-8", "replace")


def parse(log: str, native: str) -> list[Logged]:
    def names(text: str) -> frozenset[str]:
        return frozenset(name if arch in (native, "all") else f"{name}:{arch}" for name, arch in _PACKAGE.findall(text))

    found = []
    for entry in log.split("Start-Date: ")[1:]:
        fields = dict(line.partition(": ")[::2] for line in entry.splitlines())
        removed = names(f"{fields.get('Remove', '')} {fields.get('Purge', '')}")
        found.append(Logged(_OUR_OPTIONS in fields.get("Commandline", ""), names(fields.get("Install", "")), removed))
    return found
