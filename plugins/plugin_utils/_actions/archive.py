"""Builds the archive that runs on a node without Ansible, and hands it to the modules that install it.

It holds all of `module_utils`, as the package `gpufleet`. The name that it is installed under chooses its program.
"""

from __future__ import annotations

import base64
import hashlib
import io
import zipfile
from pathlib import Path
from typing import Any

from ansible.plugins.action import ActionBase

#: By the installed file's name without its suffix, the module whose `main()` runs and gives the exit status.
PROGRAMS = {"gpu-restore": "_gpu.restore", "gpufleet-health": "_watch.start"}

_SOURCES = Path(__file__).parents[2] / "module_utils"
_MAIN = f"""\
import importlib
import pathlib
import sys

from gpufleet._core import zip_import

zip_import.compile_once()
PROGRAMS = {PROGRAMS!r}
name = pathlib.Path(sys.argv[0]).stem
if name not in PROGRAMS:
    sys.exit(f"This archive has no program {{name}}. Its file must be named one of: {{', '.join(PROGRAMS)}}.")
sys.exit(importlib.import_module(f"gpufleet.{{PROGRAMS[name]}}").main())
"""


def build() -> bytes:
    """The same code gives the same bytes: there are no dates, and no compression, which differs between zlibs."""
    files = {f"gpufleet/{path.relative_to(_SOURCES)}": path.read_bytes() for path in _SOURCES.glob("_*/**/*.py")}
    files |= {"__main__.py": _MAIN.encode(), "gpufleet/__init__.py": b""}
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name in sorted(files):
            archive.writestr(zipfile.ZipInfo(name), files[name])
    return buffer.getvalue()


# Built in Ansible's main process, so that the worker of each host and task inherits it.
_CONTENT = build()
_SHA256 = hashlib.sha256(_CONTENT).hexdigest()


class ArchiveAction(ActionBase):
    """Calls the task's module with the archive's checksum, and again with the archive if the module asks for it."""

    _supports_async = True

    def run(self, tmp: None = None, task_vars: Any = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        arguments = {**self._task.args, "archive_sha256": _SHA256}
        # The answer of an asynchronous task does not come back here, so it always gets the archive.
        if not self._task.async_val:
            result = self._execute_module(module_args=arguments, task_vars=task_vars)
            if not result.get("needs_archive"):
                return dict(result)
        result = self._execute_module(
            module_args={**arguments, "archive": base64.b64encode(_CONTENT).decode()},
            task_vars=task_vars,
            wrap_async=bool(self._task.async_val) and not self._connection.has_native_async,
        )
        return dict(result)
