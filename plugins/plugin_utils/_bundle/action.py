"""What the actions of the role `bundle` share. A setting that is wrong stops them only if they cannot do without it."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from ansible.errors import AnsibleError

from .._actions.action import NodeAction
from .._settings import loader
from . import folder, inventory_secrets


class BundleAction(NodeAction):
    def readable(self, names: Iterable[str], task_vars: Mapping[str, Any]) -> dict[str, Any]:
        """As `typed`, without those that cannot be evaluated."""
        typed: dict[str, Any] = {}
        for name in names:
            with contextlib.suppress(AnsibleError):
                typed |= self.typed([name], task_vars)
        return typed

    def secrets(self, task_vars: Mapping[str, Any]) -> list[str]:
        return sorted(inventory_secrets.find(self.readable(loader.names(), task_vars)))

    def folder(self, task_vars: Mapping[str, Any]) -> Path:
        typed = self.typed(["bundle_dir"], task_vars)
        if not typed.get("bundle_dir"):
            typed |= self.typed(["gpufleet_report_dir"], task_vars)
        return folder.locate(typed, task_vars.get("ansible_inventory_sources", ()))
