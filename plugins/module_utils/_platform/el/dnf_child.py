"""Runs under the system's Python, which has dnf's API, and imports nothing from the collection.

It reads one request as JSON, and writes its answer to the file that the request names, since plugins and packages'
scripts print what they like. dnf's command line cannot do this work: it exits with 1 for a good dry run, and cannot
install and remove in one transaction. Packages are named as dnf prints them, NAME-[EPOCH:]VERSION-RELEASE.ARCH.
"""

from __future__ import annotations

import functools
import importlib
import json
import logging
import os
import sys
from typing import Any, Iterable, Iterator, Mapping

#: The caller decides which versions are allowed. NVIDIA's plugin would hide kernels. The last needs a command line.
_UNWANTED_PLUGINS = ("versionlock", "nvidia", "show_leaves")


def _open(dnf: Any, request: Mapping[str, Any]) -> Any:
    base = dnf.Base()
    rpm = importlib.import_module("rpm")
    # Or a power cut just after a transaction would leave empty files.
    rpm.addMacro("_flush_io", "1")
    # Of two installed versions, dnf takes installing the older again for a downgrade, which rpm would refuse.
    base._rpm_probfilter.add(rpm.RPMPROB_FILTER_REPLACEPKG)
    conf = base.conf
    conf.read(request["settings"].get("config_file_path"))
    for name, value in request["settings"].items():
        setattr(conf, name, value)
    conf.substitutions.update_from_etc(conf.installroot, varsdir=conf.varsdir)
    conf.disable_excludes = [*conf.disable_excludes, "main"]
    # Our own protection is from the site's dnf. Whatever a plan of ours would remove is checked by name.
    conf.protected_packages = [name for name in conf.protected_packages if name not in request["unprotected"]]
    if request.get("commit"):
        base.setup_loggers()
    if request.get("plugins"):
        base.init_plugins(disabled_glob=[*_UNWANTED_PLUGINS, *request.get("without_plugins", ())])
        base.pre_configure_plugins()
    if request.get("repositories"):
        base.read_all_repos()
    for repo in base.repos.iter_enabled():
        repo.skip_if_unavailable = True
    if request.get("plugins"):
        base.configure_plugins()
    base.wanted_repos = list(base.repos.iter_enabled())
    base.fill_sack_from_repos_in_cache()
    return base


def _offers(base: Any, packages: Iterable[Any]) -> Iterator[list[Any]]:
    @functools.lru_cache(maxsize=None)
    def owner(path: str) -> str:
        found = base.sack.query().filterm(file=path)
        return min((item.name for item in found.installed() or found), default=path)

    for item in sorted(packages, key=lambda item: (item.repo.priority, item.repo.cost)):
        requires = [owner(line) if line.startswith("/") else line for line in map(str, item.requires)]
        provides = [line for line in map(str, item.provides) if not line.startswith(("kernel(", "ksym(", "kmod("))]
        kind, digest = item.returnIdSum()
        yield [
            *(item.name, item.evr, item.arch, item.reponame),
            *("\n".join(map(str, lines)) for lines in (requires, item.conflicts, provides)),
            *(item.installsize, item.downloadsize, item.location, digest if kind == "sha256" else ""),
        ]


def _repository(repo: Any) -> dict[str, Any]:
    return {
        "keys": list(repo.gpgkey),
        "trusts_metadata": bool(repo.repo_gpgcheck and not repo.gpgcheck),
        "has_advisories": bool(repo.get_metadata_path("updateinfo")),
        "age_s": repo._repo.getAge(),
    }


def _describe(base: Any, request: Mapping[str, Any]) -> dict[str, Any]:
    packages = base.sack.query().available().filterm(arch__neq=["src", "nosrc"])
    if request["describe"] == "security":
        packages.filterm(advisory_type="security")
    return {
        "repositories": {repo.id: _repository(repo) for repo in base.repos.iter_enabled()},
        "unfetched": sorted(repo.id for repo in base.wanted_repos if not repo.enabled),
        "offers": list(_offers(base, packages)),
    }


def _by_name(packages: Iterable[Any]) -> dict[str, Any]:
    """Of two with one name and version, that of the repository that dnf prefers."""
    return {str(item): item for item in sorted(packages, key=lambda item: (item.repo.priority, item.repo.cost))[::-1]}


def _solve(dnf: Any, base: Any, request: Mapping[str, Any]) -> None:
    files = base.add_remote_rpms(request.get("files", []))
    present = {str(item): item for item in base.sack.query().installed()}
    hidden = set(request.get("hidden", ()))
    if hidden:
        base.sack.add_excludes([item for item in base.sack.query().available() if str(item) in hidden])
    offered = {str(item): item for item in files} if files else _by_name(base.sack.query().available())
    for name in request.get("remove", ()):
        base.goal.erase(present[name], clean_deps=False)
    for name in request.get("keep", ()):
        base.goal.install(select=dnf.selector.Selector(base.sack).set(pkg=[present[name]]), optional=False)
    for name in (*request.get("install", ()), *map(str, files)):
        base.goal.install(select=dnf.selector.Selector(base.sack).set(pkg=[offered[name]]), optional=False)
    for name in request.get("newest", ()):
        base.goal.install(select=dnf.selector.Selector(base.sack).set(name=name), optional=False)
    base.resolve(allow_erasing=True)
    # Resolving enables the stream of each package, which would then hide other branches from the site's own dnf.
    base._moduleContainer.rollback()


def _fetch(base: Any, packages: list[Any], folder: str) -> dict[str, list[str]]:
    """dnf checks each file against the metadata, also one that is there already."""
    for repo in base.repos.iter_enabled():
        if not repo._repo.isLocal():
            repo.pkgdir = folder
    base.download_packages(packages)
    return {str(item): [item.localPkg(), item.reponame] for item in packages}


def _commit(dnf: Any, base: Any, command: str) -> dict[str, Any]:
    failed: set[str] = set()
    begun: set[bool] = set()

    class Display(dnf.callback.TransactionProgress):
        def progress(self, *_: object) -> None:
            begun.add(True)

        def scriptout(self, messages: bytes | None) -> None:
            sys.stdout.buffer.write(messages or b"")

        def error(self, message: str) -> None:
            failed.add(message.split()[-1])
            sys.stdout.buffer.write(f"{message}\n".encode())

    base.args = [command]
    try:
        base.do_transaction(Display())
    except dnf.exceptions.Error as error:
        return {"error": str(error), "has_begun": bool(begun)}
    return {"failed": sorted(failed)}


def _answer(dnf: Any, base: Any, request: Mapping[str, Any]) -> dict[str, Any]:
    if "describe" in request:
        return _describe(base, request)
    if "fetch" in request:
        offered = _by_name(base.sack.query().available())
        return {"files": _fetch(base, [offered[name] for name in request["fetch"]], request["folder"])}
    _solve(dnf, base, request)
    coming, going = list(base.transaction.install_set), list(base.transaction.remove_set)
    plan = {"coming": sorted(map(str, coming)), "going": sorted(map(str, going))}
    if "commit" not in request:
        return plan
    if plan != request["commit"]["plan"]:
        return {"error": "the packages have changed since the transaction was planned."}
    if "folder" in request:
        _fetch(base, coming, request["folder"])
    return _commit(dnf, base, request["commit"]["command"])


def main() -> None:
    request = json.load(sys.stdin)
    dnf = importlib.import_module("dnf")
    # dnf says only in its log why rpm has refused a transaction.
    errors = logging.StreamHandler()
    errors.setLevel(logging.ERROR)
    logging.getLogger("dnf").addHandler(errors)
    os.umask(0o022)
    try:
        with _open(dnf, request) as base:
            answer = _answer(dnf, base, request)
    except dnf.exceptions.Error as error:
        answer = {"error": str(error)}
    with open(request["answer"], "w", encoding="utf-8") as stream:
        json.dump(answer, stream)


if __name__ == "__main__":
    main()
