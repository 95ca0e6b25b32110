"""What the collection remembers on a node, as JSON documents under /var/lib/gpufleet."""

from __future__ import annotations

import contextlib
import json
import os
from typing import Any, Mapping

from .errors import GpufleetError
from .files import list_dir, read_text, write_text

DIRECTORY = "/var/lib/gpufleet"
FORMAT = 1


class NewerFormatError(GpufleetError):
    """A later release has written the file, which must be left as it is."""


def _path(name: str) -> str:
    return os.path.join(DIRECTORY, f"{name}.json")


def receipts() -> str:
    """Where uninstall.yml puts the records of what it leaves on the node. They count until a run writes them again."""
    return f"{DIRECTORY}.uninstalled"


def _receipt(name: str) -> str:
    return os.path.join(receipts(), f"{name}.json")


def load(name: str) -> dict[str, Any]:
    return read(_path(name)) or read(_receipt(name))


def read(path: str) -> dict[str, Any]:
    """The stored document without its format mark; empty if there is none."""
    text = read_text(path)
    if text is None:
        return {}
    try:
        document = dict(json.loads(text))
        version = int(document.pop("format"))
    except (ValueError, TypeError, KeyError) as error:
        raise GpufleetError(
            f"{path} is damaged: it is not a JSON object with a format number.",
            "Restore it, or move it away and run again.",
        ) from error
    if version > FORMAT:
        raise NewerFormatError(
            f"{path} has format {version}, and this release of gpufleet.cluster reads format {FORMAT}.",
            "Use the release that wrote it, or a newer one.",
        )
    return document


def save(name: str, document: Mapping[str, Any]) -> None:
    text = json.dumps({"format": FORMAT, **document}, indent=2, sort_keys=True) + "\n"
    if read_text(_path(name)) != text:
        write_text(_path(name), text)
    if os.path.exists(_receipt(name)):
        os.unlink(_receipt(name))


def forget(name: str) -> None:
    for path in (_receipt(name), _path(name)):
        with contextlib.suppress(FileNotFoundError):
            os.unlink(path)


def names(folder: str) -> list[str]:
    """The documents in a folder, as `load` takes them."""
    found = sorted({name for parent in (DIRECTORY, receipts()) for name in list_dir(os.path.join(parent, folder))})
    return [f"{folder}/{name[: -len('.json')]}" for name in found if name.endswith(".json")]
