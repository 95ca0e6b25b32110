"""Lays a plan out in a directory, so that dnf can work as if it had been applied."""

from __future__ import annotations

import contextlib
import glob
import os
import shutil
from typing import Collection, Iterable

from .. import dnf_conf
from . import entries, origins
from .entries import Entry
from .layout import PREFIX, Layout, cache_folders
from .plan import Plan


class PrivateState:
    """Only root can enter the directory, so the copies may hold logins."""

    def __init__(self, directory: str, layout: Layout) -> None:
        self._layout = layout
        #: Each copy lies at its own path below this folder.
        self._root = os.path.join(directory, "files")
        self.lists = os.path.join(directory, "cache")
        os.mkdir(self.lists)
        self.settings = {
            "config_file_path": self._root + dnf_conf.MAIN,
            "reposdir": ",".join(self._root + folder for folder in layout.repository_folders),
            "varsdir": ",".join([*layout.variable_folders, self._root + layout.variable_folders[-1]]),
            "cachedir": self.lists,
        }

    def lay_out(self, plan: Plan, left_out: Collection[str] = ()) -> None:
        """The entries whose ids are `left_out` are disabled."""
        shutil.rmtree(self._root, ignore_errors=True)
        files = plan.source_files
        planned = {item.id: item for item in plan.repositories.values()}
        for entry in self._layout.entries(files):
            options = dict(planned[entry.id].overrides) if entry.id in planned else {}
            if entry.id in planned or entry.id.startswith(PREFIX) or origins.of(entry) == origins.NVIDIA:
                options["module_hotfixes"] = "1"
            if entry.id in left_out:
                options["enabled"] = "0"
            if options:
                files[entry.path] = entries.override(files[entry.path], entry, options)
        for path in filter(plan.key_files.get, plan.key_files):
            files = {name: text.replace(f"file://{path}", f"file://{self._root}{path}") for name, text in files.items()}
        for path, text in {**plan.key_files, **plan.secrets, **files}.items():
            if text is not None:
                os.makedirs(os.path.dirname(self._root + path), exist_ok=True)
                with open(self._root + path, "w", encoding="utf-8", errors="surrogateescape", newline="") as stream:
                    stream.write(text)

    def seed(self, cache: str, repositories: Iterable[Entry]) -> None:
        """Starts from the metadata in `cache`. Its keys are not copied, so only an entry's own can verify it."""
        for entry in repositories:
            folders = [f"{folder}/repodata" for folder in cache_folders(cache, entry.id)]
            for path in (*folders, *_solver_files(cache, entry.id)):
                copy = os.path.join(self.lists, os.path.relpath(path, cache))
                # The system's dnf may be replacing it just now. What is missed is downloaded.
                with contextlib.suppress(OSError):
                    (shutil.copytree if path in folders else shutil.copy2)(path, copy)

    def forget(self, repository_id: str) -> None:
        for folder in cache_folders(self.lists, repository_id):
            shutil.rmtree(folder)
        for path in _solver_files(self.lists, repository_id):
            os.unlink(path)

    def tidy(self) -> None:
        """GnuPG may leave its agent's sockets beside the keys, and a socket cannot be copied."""
        for path in glob.glob(f"{glob.escape(self.lists)}/*/pubring/S.*"):
            with contextlib.suppress(FileNotFoundError):
                os.unlink(path)


def _solver_files(cache: str, repository_id: str) -> list[str]:
    names = (".solv", "-filenames.solvx", "-updateinfo.solvx")
    return list(filter(os.path.exists, (os.path.join(cache, repository_id + name) for name in names)))
