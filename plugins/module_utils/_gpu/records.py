"""Stores the GPU roles' state on the node, with check mode and diff."""

from __future__ import annotations

import json
from typing import Any, Mapping

from .._core import state
from .._core.files import Changes


def record(changes: Changes, name: str, document: Mapping[str, Any]) -> None:
    """Stores the document, or forgets it if it is empty."""
    before, after = (json.dumps(item, sort_keys=True) if item else "" for item in (state.load(name), document))
    if before == after:
        return
    changes.note(f"{state.DIRECTORY}/{name}.json", before, after)
    if changes.check_mode:
        return
    if document:
        state.save(name, document)
    else:
        state.forget(name)
