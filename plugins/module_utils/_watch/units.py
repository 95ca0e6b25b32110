"""The watch's systemd units and the scripts that start its program."""

from __future__ import annotations

import os

from .._core import state
from .._core.files import HEADER
from .config import INTERVAL_S

PASS, TIMER, FOLLOWER = "gpufleet-health.service", "gpufleet-health.timer", "gpufleet-health-kernel.service"
FOLDER = "/etc/systemd/system"
COMMAND = "/usr/local/bin/gpufleet-health"
#: Not below /usr/local, which may be a share that hangs.
HOOKS = "/usr/libexec/gpufleet"
SLURM_HOOKS = ("slurm-health-check", "slurm-prolog")

#: A probe that is stuck in the driver is not waited for. The pass keeps its own deadlines.
_UNITS = {
    PASS: """\
[Unit]
Description=Check the health of the GPU node

[Service]
Type=oneshot
ExecStart={start} timer
SyslogIdentifier=gpufleet-health
TimeoutStartSec=30min
TimeoutStopSec=2
""",
    TIMER: f"""\
[Unit]
Description=Check the health of the GPU node each minute

[Timer]
OnActiveSec=10
OnUnitActiveSec={INTERVAL_S}
AccuracySec=1

[Install]
WantedBy=timers.target
""",
    FOLLOWER: """\
[Unit]
Description=Watch the kernel's log for fatal GPU errors

[Service]
ExecStart={start} follow
SyslogIdentifier=gpufleet-health
Restart=always
RestartSec=10
TimeoutStopSec=2

[Install]
WantedBy=multi-user.target
""",
}


def program() -> str:
    """The archive, under the name that makes it run the watch."""
    return os.path.join(state.DIRECTORY, "health", "gpufleet-health.pyz")


def unit_files(python: str) -> dict[str, str]:
    start = f"{python} -IS {program()}"
    return {f"{FOLDER}/{name}": f"# {HEADER}\n{text.format(start=start)}" for name, text in _UNITS.items()}


def scripts(python: str) -> dict[str, str]:
    """Slurm gives its hooks no arguments, and no PATH."""
    words = {COMMAND: '"$@"', **{f"{HOOKS}/{name}": name for name in SLURM_HOOKS}}
    return {path: f"#!/bin/sh\n# {HEADER}\nexec {python} -IS {program()} {word}\n" for path, word in words.items()}
