"""Halves the time that a node spends compiling our code, which Ansible's payload and our archive both hold as a zip.

Python's importer compiles a zipped file once only to learn its name, and then again to run it.
"""

from __future__ import annotations

import os
import sys
import zipimport


class _SourceImporter(zipimport.zipimporter):
    """For a zip that holds no bytecode, where a file's name follows from that of its module."""

    def get_filename(self, fullname: str) -> str:
        stem = os.path.join(self.archive, self.prefix, fullname.rpartition(".")[2])
        return os.path.join(stem, "__init__.py") if self.is_package(fullname) else f"{stem}.py"


def compile_once() -> None:
    """For our folders that have not been imported from yet. It does nothing where our code is not in a zip."""
    ours = os.path.dirname(os.path.dirname(__file__)) + os.sep

    def importer(folder: str) -> _SourceImporter:
        if not folder.startswith(ours):
            raise ImportError(folder)
        return _SourceImporter(folder)

    if isinstance(__spec__.loader, zipimport.zipimporter):
        sys.path_hooks.insert(0, importer)
        sys.path_importer_cache.pop(os.path.dirname(__file__), None)
