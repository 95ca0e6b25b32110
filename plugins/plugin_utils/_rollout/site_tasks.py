"""The site's own task files, which are checked before any node is drained."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ansible.errors import AnsibleError
from ansible.playbook.helpers import load_list_of_blocks
from ansible.playbook.task_include import TaskInclude

from ...module_utils._core.findings import Finding
from .._core.refusal import refusal
from .._settings import loader as settings

HOOKS = ("upgrade_before_drain_tasks", "upgrade_before_resume_tasks")
#: With one of these a node would leave the run while it is drained, and Ansible would report no failure.
_ENDINGS = ("end_host", "end_play", "end_batch", "end_role")
_ROUNDS = 100_000


def blockers(paths: Mapping[str, str | None], task: Any) -> Iterator[Finding]:
    """`paths` are by setting. `task` is the one that is running, in whose play Ansible would load them."""
    for setting, path in paths.items():
        if path and (problem := _problem(path, task)):
            yield refusal(setting, "a file with a list of tasks", problem, "Correct the file or the setting.")


def _problem(path: str, task: Any) -> str | None:
    if not Path(path).is_file():
        return f"there is no file {path}; a relative path starts at the folder in which you run ansible-playbook"
    loader, manager = task.get_loader(), task.get_variable_manager()
    try:
        content = loader.load_from_file(path, cache="none")
        if not content or not isinstance(content, list):
            return f"{path} {'is no list' if content else 'has no task'}"
        # Ansible's own message would quote the item.
        if not _are_mappings(content):
            return f"{path} has an item that is no task"
        if any("hosts" in item for item in content):
            return f"{path} is a playbook; give only what stands under its `tasks`"
        # As a real include does it, so that an import within the file is found relative to the file.
        include = TaskInclude.load({"include_tasks": path}, task._parent, task._role, None, manager, loader)
        blocks = load_list_of_blocks(
            content, task.get_play(), include.build_parent_block(), task._role, None, False, manager, loader
        )
    except AnsibleError as error:
        # Its whole text would have an excerpt of the file, which may hold a secret.
        return f"Ansible cannot load {path}: {error.message.strip().splitlines()[0]}"
    for item in (item for block in blocks for item in block.get_tasks()):
        if item.action.rpartition(".")[2] == "meta" and (ending := item.args.get("_raw_params")) in _ENDINGS:
            return f"{path} has `meta: {ending}`, which would leave the node drained; use `when`"
    return None


def _are_mappings(items: Any) -> bool:
    return isinstance(items, list) and all(
        isinstance(item, Mapping) and all(_are_mappings(item.get(key) or []) for key in ("block", "rescue", "always"))
        for item in items
    )


def digest(path: str, reboot: bool, extra_variables: Mapping[str, Any]) -> str:
    """Tells one maintenance from another: by the tasks, the reboot, and the site's own variables in `-e`.

    The variables may be secrets and the digest is stored, so it is one that is made for passwords.
    """
    own = {
        name: value
        for name, value in extra_variables.items()
        if path and name not in settings.names() and not name.startswith("ansible_")
    }
    tasks = Path(path).read_bytes() if path else b""
    asked = json.dumps([reboot, own], sort_keys=True, default=str).encode()
    return hashlib.pbkdf2_hmac("sha256", asked, hashlib.sha256(tasks).digest(), _ROUNDS if own else 1).hex()
