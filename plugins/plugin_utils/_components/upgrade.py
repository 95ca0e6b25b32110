"""Rolling upgrades, rollbacks and maintenance."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from typing import Any

from .._core import values
from .model import Component, Gate, Stage, Step


def _share(least: int) -> Callable[[Any], str]:
    def convert(value: Any) -> str:
        match = re.fullmatch(r"([0-9]{1,6}) ?(%?)", str(value).strip())
        if not match or int(match[1]) < least or (match[2] and int(match[1]) > 100):
            raise ValueError(f"a number of nodes from {least}, or a percentage such as 10%")
        return f"{int(match[1])}{match[2]}"

    return convert


def count(share: str, total: int) -> int:
    """The number of nodes that a share such as 4 or 10% stands for, rounded down."""
    return int(share[:-1]) * total // 100 if share.endswith("%") else int(share)


def _task_file(value: Any) -> str | None:
    if values.is_none(value):
        return None
    path = values.text(value)
    if "://" in path:
        raise ValueError("the path of a file on the controller")
    return os.path.abspath(os.path.expanduser(path))


_CONVERTERS: values.Converters = {
    **dict.fromkeys(("maintenance_tasks", "upgrade_before_drain_tasks", "upgrade_before_resume_tasks"), _task_file),
    "upgrade_batch_size": _share(1),
    "upgrade_max_failures": _share(0),
    "upgrade_kernel": values.matching(
        r"[0-9]+\.[0-9][a-z0-9.+]*(-[a-z0-9.+]+)+",
        "a kernel's release as `uname -r` prints it, such as 6.8.0-94-generic",
    ),
}


COMPONENT = Component(
    "upgrade",
    roles=("upgrade", "maintenance"),
    converters=_CONVERTERS,
    steps=(
        Step("upgrade_kernel_choice", Stage.OTHER),
        Step("upgrade_plan", Stage.OTHER),
        Step("upgrade_refusal", Stage.OTHER),
        Step("upgrade_reboot_request", Stage.OTHER, gates=Gate.FORWARD),
        Step("upgrade_kernel_packages", Stage.OTHER, gates=Gate.FORWARD),
        Step("upgrade_kernel", Stage.OTHER, gates=Gate.FORWARD),
        Step("upgrade_restore", Stage.OTHER, gates=Gate.BACK),
        Step("upgrade_cleanup", Stage.OTHER, gates=Gate.BACK),
    ),
)
