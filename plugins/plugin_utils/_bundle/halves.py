"""Keeps the two halves of a bundle between tasks.

They are in files, since Ansible would hold a task's result in memory for the whole run, and print it at -v.
"""

from __future__ import annotations

import json
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ansible import constants

from ...module_utils._bundle.parts import Part

GPUS = "the checks, nvidia-smi and nvidia-bug-report.sh"


def keep(read: Mapping[str, Any]) -> str:
    """In the run's own temporary folder, which only its user can read, and which Ansible removes."""
    handle, path = tempfile.mkstemp(prefix="bundle-", dir=constants.DEFAULT_LOCAL_TMP)
    with open(handle, "w", encoding="utf-8") as stream:
        json.dump(read, stream)
    return path


def problem(result: Mapping[str, Any]) -> str:
    """Why a task gave nothing, or empty."""
    if not (result.get("failed") or result.get("unreachable")):
        return ""
    return str(result.get("msg") or "it failed without a message.").strip()


def _take(result: Mapping[str, Any]) -> dict[str, Any]:
    path = Path(str(result["kept"]))
    read: dict[str, Any] = json.loads(path.read_text("utf-8"))
    path.unlink()
    return read


def join(logs: Mapping[str, Any], gpus: Mapping[str, Any]) -> dict[str, Any]:
    """The `parts`, `facts` and `findings`, from the tasks' results. A node may die when its GPU is asked."""
    first = _take(logs)
    if "kept" not in gpus:
        lost = Part(name=GPUS, source="", state="no_answer", note=problem(gpus), data="")
        return {**first, "parts": [*first["parts"], lost]}
    second = _take(gpus)
    return {**second, "parts": first["parts"] + second["parts"], "facts": first["facts"] | second["facts"]}
