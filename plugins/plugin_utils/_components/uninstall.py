"""Taking the collection off a node, which must work whatever is wrong with the settings of what it removes."""

from __future__ import annotations

from .._core.modes import Mode
from .model import Component, Run, Stage, Step


def _is_admitted(run: Run) -> bool:
    return "turn" in run.outcome("uninstall_survey")


COMPONENT = Component(
    "uninstall",
    roles=("uninstall",),
    steps=(
        Step("uninstall_survey", Stage.UNINSTALL, must_answer=True),
        Step("uninstall_removal", Stage.UNINSTALL, _is_admitted, must_answer=True),
    ),
    # It asks the schedulers, removes the device plugin, and may reboot.
    needs=("drain", "health_watch", "k8s_device_plugin", "reboot", "upgrade"),
    ignores_lock=True,
    own_mode=Mode.UNINSTALL,
)
