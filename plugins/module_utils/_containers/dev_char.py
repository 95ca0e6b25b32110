"""The /dev/char links of the GPU device files.

The driver does not make them, and systemd knows a container's devices by them: on a reload it takes away access to
any device that has none. gpu_udev links the files that exist, without the toolkit. The toolkit's command also links
every MIG capability in advance. Neither replaces a link, so they can run in either order.
"""

from __future__ import annotations

import os
import re

from .._core import runner
from .._core.errors import GpufleetError
from .._core.files import HEADER, Changes, is_the_sites, peek
from .._core.findings import SITES_OWN, finding
from .._core.plan_items import Item
from .._probes import gpu_devices
from .plan import QUERY_TIMEOUT_S

RULE = "/etc/udev/rules.d/71-nvidia-dev-char.rules"
_COMMAND = ("system", "create-dev-char-symlinks")
#: The command passes over the others, such as the NVSwitches.
_DEVICE = re.compile(r"nvidia(\d+|ctl|-uvm|-uvm-tools|-modeset|-caps/nvidia-cap\d+)")


def _keep_rule(changes: Changes, program: str) -> None:
    """The name is the one that NVIDIA's own instructions give, so a site may well have a rule there."""
    if is_the_sites(RULE):
        does_the_same = _COMMAND[1] in peek(RULE)
        found, remedy = "it is the site's own, and was left alone", "Add that command to it, or move it away."
        expected = f"a rule that runs nvidia-ctk {' '.join(_COMMAND)}"
        changes.findings.append(finding(SITES_OWN, "pass" if does_the_same else "warn", RULE, expected, found, remedy))
        return
    action = f'RUN+="{program} {" ".join(_COMMAND)} --create-all"'
    # udev notices a new rule by itself.
    changes.file(
        RULE,
        f"# {HEADER}\n"
        f'ACTION=="add", DEVPATH=="/bus/pci/drivers/nvidia", {action}\n'
        "# The command fails until nvidia-uvm has its major number, so it runs again then.\n"
        f'ACTION=="add", DEVPATH=="/module/nvidia_uvm", {action}\n',
    )


def plan_rule(changes: Changes) -> None:
    """For a dry run in which the toolkit or the driver is still to come."""
    if not os.path.lexists(RULE):
        changes.plan(Item("file", RULE))


def ensure(changes: Changes, program: str) -> None:
    _keep_rule(changes, program)
    unlinked = _unlinked()
    if not unlinked:
        return
    if not changes.check_mode:
        answer = runner.run([program, *_COMMAND, "--create-all"], QUERY_TIMEOUT_S)
        if _unlinked():
            # Without the flag it links the files that exist, whether or not nvidia-uvm is loaded.
            answer = runner.run([program, *_COMMAND], QUERY_TIMEOUT_S)
        left = _unlinked()
        if left:
            raise GpufleetError(f"Could not link {', '.join(left)} in {gpu_devices.DEV}/char: {answer.describe()}")
    changes.note(f"{gpu_devices.DEV}/char", f"no link to {', '.join(unlinked)}", "linked")


def _unlinked() -> list[str]:
    return list(filter(_DEVICE.fullmatch, gpu_devices.without_char_link()))
