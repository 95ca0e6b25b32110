"""dnf's files on this node, read without dnf, and where the collection's files go among them."""

from __future__ import annotations

import glob
import os
from dataclasses import dataclass
from typing import Mapping

from ...._core.files import list_dir, read_text
from ...detection import os_release
from .. import conventions, dnf_conf
from . import entries
from .entries import Entry

KEY_FOLDER = "/etc/pki/rpm-gpg"
#: How the ids of our repositories begin.
PREFIX = "gpufleet-"
_REPOSITORY_FOLDERS = ("/etc/yum.repos.d", "/etc/yum/repos.d", "/etc/distro.repos.d")
_VARIABLE_FOLDERS = ("/etc/yum/vars", "/etc/dnf/vars")
_STREAM_FILE = "/etc/dnf/modules.d/nvidia-driver.module"


@dataclass(frozen=True)
class Layout:
    #: The section [main].
    main: Entry
    repository_folders: list[str]
    variable_folders: list[str]
    variables: dict[str, str]
    cache: str

    @classmethod
    def read(cls) -> Layout:
        sections = dnf_conf.parse(read_if_allowed(dnf_conf.MAIN), dnf_conf.MAIN)
        main = Entry(dnf_conf.MAIN, "main", sections.get("main", {}))
        variable_folders = list(map(os.path.normpath, main.words("varsdir") or _VARIABLE_FOLDERS))
        variables = _variables(variable_folders)
        return cls(
            main=main,
            repository_folders=list(map(os.path.normpath, main.words("reposdir") or _REPOSITORY_FOLDERS)),
            variable_folders=variable_folders,
            variables=variables,
            cache=entries.expand(main.options.get("cachedir") or conventions.PACKAGE_CACHE, variables),
        )

    def source_files(self) -> dict[str, str]:
        """The text of each file that may hold entries, in the order in which dnf reads them."""
        paths = [path for folder in self.repository_folders for path in glob.glob(f"{glob.escape(folder)}/*.repo")]
        paths.sort(key=lambda path: os.path.splitext(path)[0].split("/"))
        return {path: read_if_allowed(path) for path in (dnf_conf.MAIN, *paths)}

    def entries(self, files: Mapping[str, str] | None = None) -> list[Entry]:
        """The repositories in these files, or in the node's. Of two with one id, dnf takes the first."""
        found: dict[str, Entry] = {}
        for path, text in (self.source_files() if files is None else files).items():
            for entry in self.parse(path, text)[0]:
                found.setdefault(entry.id, entry)
        return list(found.values())

    def parse(self, path: str, text: str) -> tuple[list[Entry], str]:
        """A file's repositories, or else why dnf skips the file."""
        try:
            return [entry for entry in entries.parse(path, text, self.variables) if entry.id != "main"], ""
        except ValueError as error:
            return [], str(error)

    def has_chosen_stream(self) -> bool:
        """Whether the site has enabled or disabled a stream of NVIDIA's driver, which is how it holds a branch."""
        return any(item.options.get("state") for item in self.parse(_STREAM_FILE, read_if_allowed(_STREAM_FILE))[0])

    def entry_file(self, name: str) -> str:
        return f"{self.repository_folders[0]}/{PREFIX}{name}.repo"

    def variable_file(self, variable: str) -> str:
        return f"{self.variable_folders[-1]}/{variable}"


def key_file(name: str, pin: str) -> str:
    """One for each key, since not every rpm imports a second key from a file."""
    return f"{KEY_FOLDER}/{PREFIX}{name}.{pin[-16:]}.asc"


def variable(name: str, option: str) -> str:
    """The name of the dnf variable that holds a secret option of a repository. It cannot have a hyphen."""
    return f"gpufleet_{name.replace('_', '_u').replace('-', '_h')}__{option}"


def cache_folders(cache: str, repository_id: str) -> list[str]:
    """dnf names each for the repository's id and a hash of its URL. The one that was used last comes first."""
    found = glob.glob(f"{glob.escape(os.path.join(cache, repository_id))}-{'[0-9a-f]' * 16}")
    return sorted(found, key=os.path.getmtime, reverse=True)


def read_if_allowed(path: str) -> str:
    """Nothing for a file that is absent or closed to this user, which dnf passes over too."""
    try:
        return read_text(path) or ""
    except (IsADirectoryError, PermissionError):
        return ""


def release() -> tuple[str, str]:
    """The major and the minor release."""
    major, _dot, minor = os_release().get("VERSION_ID", "").partition(".")
    return major, minor


def _variables(folders: list[str]) -> dict[str, str]:
    (major, minor), machine = release(), os.uname().machine
    found = {"arch": machine, "basearch": machine, "releasever": major, "releasever_major": major}
    found["releasever_minor"] = minor
    for folder in folders:
        found.update({name: read_if_allowed(f"{folder}/{name}").partition("\n")[0] for name in list_dir(folder)})
    return found
