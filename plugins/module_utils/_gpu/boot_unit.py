"""Installs the unit that runs `restore` at boot, from the archive that the controller has built."""

from __future__ import annotations

import os

from .._core import archive
from .._core.files import HEADER, Changes
from .._core.runner import system_python
from . import summary

_UNIT = """\
# {header}
[Unit]
Description=Restore the GPUs' MIG layout and settings
RequiresMountsFor={program}
After=systemd-modules-load.service nvidia-persistenced.service nvidia-fabricmanager.service nvidia-mig-manager.service
Before=nvidia-cdi-refresh.service nvidia-dcgm.service display-manager.service
Before=slurmd.service kubelet.service docker.service containerd.service crio.service

[Service]
Type=oneshot
RemainAfterExit=yes
TimeoutStartSec=600
ExecStart={python} -I {program}

[Install]
WantedBy=multi-user.target
"""


def converge(changes: Changes, is_needed: bool, offered: archive.Archive) -> None:
    """systemd is not reloaded, or even asked: the unit has nothing to do before the next boot."""
    program = summary.program()
    if is_needed:
        offered.install(program, changes)
    else:
        archive.remove(program, changes)
    text = _UNIT.format(header=HEADER, program=program, python=system_python()) if is_needed else None
    changes.file(summary.UNIT, text)
    link = os.path.join(summary.WANTS, os.path.basename(summary.UNIT))
    if os.path.lexists(link) != is_needed:
        before, after = ("disabled", "enabled") if is_needed else ("enabled", "disabled")
        changes.note(os.path.basename(link), before, after)
        if changes.check_mode:
            return
        if is_needed:
            os.makedirs(summary.WANTS, exist_ok=True)
            os.symlink(summary.UNIT, link)
        else:
            os.unlink(link)
