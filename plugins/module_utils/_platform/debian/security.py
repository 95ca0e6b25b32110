"""The security pockets among apt's own lists. The lists are read as files, since our pins hide every newer candidate.

Ubuntu names the pocket in its Release file's Suite (noble-security, or jammy-infra-security for ESM). Debian names it
in the Suite and the Codename (oldstable-security, bookworm-security), and has the Label Debian-Security.
"""

from __future__ import annotations

import glob
import os
import re
import time
from dataclasses import dataclass
from typing import Collection, Sequence

from ..._core.errors import GpufleetError
from ..._core.files import read_text
from ..._core.runner import run
from ..index import Index, SecurityLists
from ..urls import redact
from ..versions import numbers
from . import dpkg, notation
from .index import AptIndex
from .upgrades import flavour, release_of_image

_TIMEOUT_S = 120
_MOST_INDEX_BYTES = 512 * 2**20
_HELPER = "/usr/lib/apt/apt-helper"
_REMEDY = "Delete that file, and run `apt-get update` on the node."


@dataclass(frozen=True)
class _Target:
    """A Packages file that the sources call for."""

    #: Without the ending of its compression.
    path: str
    #: Its name in the Release file.
    key: str
    suite: str
    uri: str
    #: Empty if apt has not fetched it.
    release_path: str
    release: str

    def field(self, name: str) -> str:
        found = re.search(rf"(?m)^{name}:[ \t]*(.*?)\s*$", self.release)
        return found[1] if found else ""

    @property
    def origin(self) -> str:
        return self.field("Origin") or self.uri

    @property
    def is_security(self) -> bool:
        """A site's own mirror may keep the pocket's name in its path alone."""
        names = (self.suite, self.field("Suite"), self.field("Codename"), self.field("Label"))
        return any(name.lower().endswith("-security") for name in names)


def _targets() -> list[_Target]:
    # With the Release files' fields, apt would leave out each list that is missing.
    argv = ["apt-get", *dpkg.NO_CACHE_FILES, "indextargets", "--no-release-info", "Created-By: Packages"]
    output = run(argv, _TIMEOUT_S).check("list apt's sources", "Correct that entry.").stdout
    targets = []
    for block in filter(str.strip, output.split("\n\n")):
        fields = dict(re.findall(r"(?m)^([\w-]+): (.*)$", block))
        if fields.get("Architecture", "all") not in ("all", "$(ARCHITECTURE)", dpkg.architecture()):
            continue
        start = fields["Filename"].rpartition(fields["MetaKey"].replace("/", "_"))[0]
        release_path = next(filter(os.path.exists, (f"{start}InRelease", f"{start}Release")), "")
        release = read_text(release_path) if release_path else None
        path, uri = start + fields["MetaKey"].replace("/", "_"), redact(fields["Repo-URI"])
        targets.append(_Target(path, fields["MetaKey"], fields["Release"], uri, release_path, release or ""))
    return targets


def _content(target: _Target) -> str:
    """It is checked against the Release file, since a list that is cut off or gone would offer no update."""
    listed = re.search(rf"(?m)^ ([0-9a-f]{{64}}) +([0-9]+) {re.escape(target.key)}\s*$", target.release)
    if not re.search(r"(?m)^ [0-9a-f]{32,} +[0-9]+ \S", target.release):
        raise GpufleetError(f"{target.release_path} is damaged: it names no list.", _REMEDY)
    files = [path for path in glob.glob(f"{glob.escape(target.path)}*") if not path.endswith(".diff_Index")]
    if not files:
        # Debian lists binary-all too, which apt does not fetch, since those packages are in each architecture's list.
        if listed and int(listed[2]) and "/binary-all/" not in target.key:
            raise GpufleetError(f"{target.path} is missing.", "Run `apt-get update` on the node.")
        return ""
    text = run([_HELPER, "cat-file", files[0]], _TIMEOUT_S, max_output_bytes=_MOST_INDEX_BYTES)
    text.check(f"read {files[0]}", _REMEDY)
    # In a pipe, since the text has been decoded, and not every description is UTF-8.
    digest = run(["sh", "-c", '"$0" cat-file "$1" | sha256sum', _HELPER, files[0]], _TIMEOUT_S)
    if listed and not digest.stdout.startswith(listed[1]):
        raise GpufleetError(f"{files[0]} is damaged: it is not the list that its Release file names.", _REMEDY)
    return text.stdout


def _index(targets: Sequence[_Target]) -> Index:
    index = AptIndex(dpkg.architecture())
    for target in targets:
        index.add_list(_content(target), target.origin, target.uri)
    return index


def lists() -> SecurityLists:
    targets = [target for target in _targets() if target.is_security]
    fetched = [target for target in targets if target.release_path]
    # apt gives a file the server's time. Only the inode's says when it came.
    ages = {target.suite: (time.time() - os.stat(target.release_path).st_ctime) / 86400 for target in fetched}
    unfetched = sorted({target.suite for target in targets if not target.release_path})
    return SecurityLists(_index(fetched), ages, unfetched)


def kernel_metapackages(held: Sequence[str]) -> list[str]:
    return [name for name in held if not re.search(r"-[0-9]+\.[0-9]+\.[0-9]+", name)]


def newer_kernel(running: str, held: Collection[str], offers: Index) -> str | None:
    """The metapackages' own versions say nothing: they stay where they are when the kernel is upgraded."""
    metas = kernel_metapackages(list(held))
    needed = (group[0].name for name in metas for offer in offers.offered(name) for group in offer.dependencies())
    releases = [release for release in map(release_of_image, needed if metas else offers.names()) if release]
    like = [
        release
        for release in releases
        if flavour(release) == flavour(running) and (metas or numbers(release)[:2] == numbers(running)[:2])
    ]
    newest = max([running, *like], key=notation.sort_key)
    return None if newest == running else newest
