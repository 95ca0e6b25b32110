"""Reads the GPU nodes' variables on behalf of a client."""

from __future__ import annotations

import fcntl
import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from ansible import constants
from ansible.errors import AnsibleError

from .._clients import inheritance
from .._core.inventory import GPU_NODES


def reader(task_vars: Mapping[str, Any]) -> inheritance.Reader:
    def read(host: str, names: Iterable[str]) -> dict[str, Any]:
        variables, typed = task_vars["hostvars"][host], {}
        for name in (name for name in names if name in variables):
            try:
                typed[name] = variables[name]
            except AnsibleError:
                typed[name] = inheritance.UNREADABLE
        return typed

    return read


def survey(task_vars: Mapping[str, Any], play_id: str) -> inheritance.Survey:
    """Made by the first worker that needs it. Otherwise each client would read every GPU node, for each task."""
    with Path(constants.DEFAULT_LOCAL_TMP, f"gpu-nodes-{play_id}.json").open("a+", encoding="utf-8") as stream:
        fcntl.flock(stream, fcntl.LOCK_EX)
        stream.seek(0)
        text = stream.read()
        if not text:
            text = json.dumps(inheritance.survey(task_vars["groups"].get(GPU_NODES, ()), reader(task_vars)))
            stream.write(text)
    found: inheritance.Survey = json.loads(text)
    return found
