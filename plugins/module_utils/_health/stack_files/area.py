"""Whether the stack still has its files. Versions alone would pass a toolkit without its libraries."""

from __future__ import annotations

from ..._core import state
from ..._core.findings import finding, of_kind
from ..._packages import integrity
from ..._packages.record import Record
from ..._platform import conventions, package_groups
from ..._platform.model import SHARED_LIBRARY
from ..._runfiles import contents
from ..model import Context, HealthResult

CHECK = "stack.files"
_EXPECTED = "its files as they were installed"
_RESTORE = "Run site.yml, which installs it again once the node is idle."


def examine(context: Context) -> HealthResult:
    versions = {name: item.package.version for name, item in context.installed.items() if item.complete}
    sets = {name: each for each in Record.names() for name in Record.load(each).packages if name in versions}
    ours = {name: versions[name] for name in sets}
    # Images leave out static libraries and samples, so of someone else's packages only the shared libraries count.
    theirs = {
        name: at for name, at in package_groups.members(versions, package_groups.LIBRARIES).items() if name not in ours
    }
    findings = [
        of_kind(sets[name], finding(CHECK, "fail", name, _EXPECTED, files.describe(), _RESTORE, "site"))
        for name, files in integrity.survey(ours).items()
        if files.is_damaged
    ]
    findings += [
        finding(
            CHECK, "fail", name, _EXPECTED, files.describe(), f"Run `{conventions.here().REINSTALL_COMMAND} {name}`."
        )
        for name, files in integrity.survey(theirs, _is_library).items()
        if files.is_damaged
    ]
    trees = [record for record in map(state.load, state.names("runfiles")) if "files" in record]
    for tree in trees:
        if damage := contents.damage(tree["prefix"], tree["files"]):
            findings.append(finding(CHECK, "fail", tree["prefix"], _EXPECTED, damage, _RESTORE, "site"))
    if not (ours or theirs or trees):
        return HealthResult([finding(CHECK, "skip", "the stack's files", found="no package or record lists them")])
    return HealthResult(findings or [finding(CHECK, "pass", "the stack's files", _EXPECTED, "they are")])


def _is_library(path: str) -> bool:
    return bool(SHARED_LIBRARY.search(path))
