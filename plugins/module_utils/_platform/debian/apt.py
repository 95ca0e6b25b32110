"""apt itself, on freshly fetched private package lists."""

from __future__ import annotations

import contextlib
import os
import re
import shutil
from typing import Iterator, Mapping, Sequence

from ..._core.errors import GpufleetError
from ..._core.files import list_dir
from ..._core.runner import Result, run
from .. import stage
from ..index import Index
from ..model import Step, Transaction
from ..sources import Sources
from . import dpkg, package_files, pins, scripts
from .dpkg import LONG_TIMEOUT_S
from .index import AptIndex
from .workspace import Workspace

_TIMEOUT_S = 300
#: Several times the index of Ubuntu's universe.
_MOST_INDEX_BYTES = 512 * 2**20
_STEP = re.compile(r"^(Inst|Remv|Purg) (\S+)(?: \[([^\]\s]+)\])?(?: \((\S+))?", re.MULTILINE)
INSTALL = (
    "--yes",
    "--quiet",
    "--no-install-recommends",
    "--allow-downgrades",
    # Our own holds are in the way; the plan is refused beforehand if it would move anyone else's.
    "--allow-change-held-packages",
    "--ignore-hold",
    # The solver that is the default from apt 3.1 does not know that option.
    *("-o", "APT::Solver=internal"),
    *("-o", "APT::Get::AutomaticRemove=false"),
    *("-o", "APT::Get::AllowUnauthenticated=false"),
    *("-o", "Acquire::Retries=3"),
    "install",
)


def parse_simulation(text: str) -> list[Step]:
    steps: dict[str, Step] = {}
    for action, name, before, after in _STEP.findall(text):
        # To get past a conflict, apt may remove a package and install it again.
        before = steps[name].before if name in steps else before or None
        steps[name] = Step(name, before, after if action == "Inst" else None)
    return sorted(steps.values(), key=lambda step: step.name)


class Apt:
    def __init__(self, workspace: Workspace, locked: Mapping[tuple[str, str], str]) -> None:
        self._workspace = workspace
        self.locked = locked
        self.warnings = workspace.warnings
        self.renewed_keys = workspace.renewed_keys
        index = AptIndex(dpkg.architecture())
        for entry in workspace.indexes():
            argv = ["/usr/lib/apt/apt-helper", "cat-file", entry.path]
            text = run(argv, _TIMEOUT_S, max_output_bytes=_MOST_INDEX_BYTES).check(f"read {entry.path}")
            index.add_list(text.stdout, entry.origin or entry.uri, entry.uri)
        self.index: Index = index

    def _trial_options(self, name: str, members: Mapping[str, str]) -> list[str]:
        return [*self._workspace.read_only_options, *pins.trial_options(name, members, self._workspace.directory)]

    def site_priorities(self, name: str, packages: Sequence[str]) -> dict[tuple[str, str], int]:
        """Priorities as they are without the set's own pins."""
        policy = run(["apt-cache", *self._trial_options(name, {}), "policy", *packages], _TIMEOUT_S)
        return pins.parse_priorities(policy.check("read apt's priorities").stdout)

    def refuse_banned(self, name: str, wanted: Mapping[str, str]) -> None:
        """DGX Spark, for one, comes with a negative pin."""
        priorities = self.site_priorities(name, sorted(wanted)) if wanted else {}
        banned = [f"{package} {at}" for package, at in sorted(wanted.items()) if priorities.get((package, at), 0) < 0]
        if banned:
            raise GpufleetError(
                f"The node's apt preferences forbid {', '.join(banned)} (negative priority).",
                f"See `apt-cache policy {banned[0].split()[0]}`; choose another source or version, or lift that pin.",
            )

    def simulate(self, name: str, members: Mapping[str, str], transaction: Transaction) -> list[Step]:
        options = [*self._trial_options(name, members), "--simulate"]
        result = run(["apt-get", *options, *INSTALL, *_arguments(transaction)], _TIMEOUT_S)
        if not result.ok:
            raise GpufleetError(f"apt cannot install the set {name}. {result.describe()}")
        return parse_simulation(result.stdout)

    def repair(self) -> list[Step]:
        options = ("--simulate", "--fix-broken", "--no-remove")
        argv = ["apt-get", *self._workspace.read_only_options, *options, *INSTALL]
        return parse_simulation(run(argv, _TIMEOUT_S).stdout)

    def download_bytes(self, steps: Sequence[Step]) -> dict[str, int]:
        cached = package_files.archives_in(dpkg.apt_directory("Dir::Cache::archives")) if steps else {}
        return {
            step.name: self.index.offer(step).download_bytes for step in steps if (step.name, step.after) not in cached
        }

    def download(self, name: str, members: Mapping[str, str], transaction: Transaction) -> None:
        options = [*self._workspace.options, *pins.trial_options(name, members, self._workspace.directory)]
        _download(name, options, transaction)

    def stage(self, name: str, members: Mapping[str, str], transaction: Transaction) -> None:
        """It takes no lock, so it works after an interrupted dpkg."""
        options = [*self._trial_options(name, members), "-o", f"Dir::Cache::archives={stage.archives()}"]
        _download(name, options, transaction)

    def stage_lists(self) -> None:
        shutil.rmtree(stage.lists(), ignore_errors=True)
        working_files = shutil.ignore_patterns("partial", "auxfiles", "lock")
        shutil.copytree(self._workspace.lists, stage.lists(), ignore=working_files)

    def archives(self, steps: Sequence[Step]) -> Iterator[str]:
        """Smallest first, in a private folder that holds only one at a time."""
        folder = os.path.join(self._workspace.directory, "one-archive")
        for step in sorted(steps, key=lambda step: self.index.offer(step).download_bytes):
            shutil.rmtree(folder, ignore_errors=True)
            os.mkdir(folder)
            argv = ["apt-get", *self._workspace.read_only_options, "download", f"{step.name}={step.after}"]
            run(argv, LONG_TIMEOUT_S, cwd=folder).check(f"download {step.name}")
            yield from (os.path.join(folder, name) for name in list_dir(folder))

    def unpack(self, step: Step, folder: str) -> None:
        for archive in self.archives([step]):
            run(["dpkg-deb", "--extract", archive, folder], _TIMEOUT_S).check(f"unpack {archive}")

    def side_effect(self, steps: Sequence[Step]) -> str | None:
        for archive in self.archives(steps):
            if effect := scripts.side_effect(archive):
                return f"installing {os.path.basename(archive).partition('_')[0]} would {effect}"
        return None

    def install(self, transaction: Transaction, lock_timeout_s: float) -> Result:
        return install(self._workspace.options, _arguments(transaction), lock_timeout_s)


def _arguments(transaction: Transaction) -> list[str]:
    arguments = []
    if transaction.repair:
        arguments.append("--fix-broken")
    if transaction.reinstall:
        arguments.append("--reinstall")
    arguments += [f"{name}={version}" if version else name for name, version in transaction.install.items()]
    return [*arguments, *(f"{name}-" for name in transaction.remove)]


def _download(name: str, options: Sequence[str], transaction: Transaction) -> None:
    """apt checks each file against the signed lists."""
    argv = ["apt-get", *options, "--download-only", *INSTALL, *_arguments(transaction)]
    run(argv, LONG_TIMEOUT_S, dpkg.QUIET).check(f"download the set {name}", "No package was changed.")


def install(options: Sequence[str], arguments: Sequence[str], lock_timeout_s: float) -> Result:
    options = [*options, "-o", f"DPkg::Lock::Timeout={int(lock_timeout_s)}", "-o", "Dpkg::Use-Pty=false"]
    for option in dpkg.KEEP_CONFIGURATION:
        options += ["-o", f"Dpkg::Options::={option}"]
    return run(["apt-get", *options, *INSTALL, *arguments], LONG_TIMEOUT_S, dpkg.QUIET)


@contextlib.contextmanager
def session(sources: Sources) -> Iterator[Apt]:
    with Workspace(sources) as workspace:
        yield Apt(workspace, sources.locked)
