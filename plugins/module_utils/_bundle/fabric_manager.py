"""Where Fabric Manager keeps its settings and its log."""

from __future__ import annotations

import re

from .._core import runner
from .._core.files import peek

UNIT = "nvidia-fabricmanager.service"
CONFIG = "/usr/share/nvidia/nvswitch/fabricmanager.cfg"
LOG = "/var/log/fabricmanager.log"
_OPTION = re.compile(r"(?:\s-c\s+|--config[ =]|--fm-config-file[ =]|FM_CONFIG_FILE=)(/[^\s;\"']+)")
_LOG_SETTING = re.compile(r"^[ \t]*LOG_FILE_NAME[ \t]*=[ \t]*(/.*?)[ \t\r]*$", re.MULTILINE)


def locate() -> tuple[str, str]:
    """The file of settings that its unit names, and the log that this file names."""
    unit = runner.run(["systemctl", "show", "--property=ExecStart,Environment", UNIT], 10).stdout
    named = _OPTION.search(unit)
    config = named[1] if named else CONFIG
    logs = _LOG_SETTING.findall(peek(config))
    return config, logs[-1] if logs else LOG
