"""Installs the archive that runs without Ansible. The controller builds it, and sends it only when asked."""

from __future__ import annotations

import base64
import hashlib
import os
from dataclasses import dataclass, field
from typing import Any, Mapping

from .errors import GpufleetError
from .files import Changes, sha256, write_text

#: no_log keeps a megabyte out of the node's journal and the verbose output.
OPTIONS: dict[str, dict[str, Any]] = {"archive_sha256": {"type": "str"}, "archive": {"type": "str", "no_log": True}}
#: The result of a module that has changed nothing, and must be called again with the archive.
REQUEST = {"needs_archive": True}


@dataclass(frozen=True)
class Archive:
    checksum: str
    #: None unless the controller has sent it.
    content: bytes | None = field(repr=False)

    @classmethod
    def from_params(cls, params: Mapping[str, Any]) -> Archive:
        if not params["archive_sha256"]:
            remedy = "Call the module from a task, so that its action plugin runs."
            raise GpufleetError("The checksum of the node's archive was not given.", remedy)
        content = base64.b64decode(params["archive"]) if params["archive"] else None
        if content and hashlib.sha256(content).hexdigest() != params["archive_sha256"]:
            raise GpufleetError("The archive does not match its checksum.", "Leave the option archive unset.")
        return cls(params["archive_sha256"], content)

    def must_be_sent(self, path: str, check_mode: bool) -> bool:
        """Ask this before the first change, so that the call which follows reports them all."""
        return not check_mode and self.content is None and sha256(path) != self.checksum

    def install(self, path: str, changes: Changes) -> None:
        found = sha256(path)
        if found == self.checksum:
            return
        if not changes.check_mode:
            if self.content is None:
                raise GpufleetError(f"{path} was changed while this task ran.", "Run it again.")
            write_text(path, self.content.decode("utf-8", "surrogateescape"))
        changes.note(path, _describe(found), _describe(self.checksum), "file")


def remove(path: str, changes: Changes) -> None:
    if found := sha256(path):
        changes.note(path, _describe(found), "", "delete")
        if not changes.check_mode:
            os.unlink(path)


def _describe(checksum: str | None) -> str:
    return f"sha256 {checksum[:16]}" if checksum else ""
