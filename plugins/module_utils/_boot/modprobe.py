"""Our files in /etc/modprobe.d: the block on rival drivers, and the NVIDIA modules' options."""

from __future__ import annotations

import re
from typing import Any, Mapping

from .._core.errors import GpufleetError
from .._core.files import HEADER, Changes, read_text
from .._overrides import plain
from .._probes import driver
from . import initramfs

BLOCK_FILE = "/etc/modprobe.d/gpufleet-nouveau.conf"

_WORD = re.compile(r"[A-Za-z0-9_-]+")
# Debian hands the options to a shell through an `install` line, so nothing that a shell would expand gets in.
_VALUE = re.compile(r"[A-Za-z0-9_.,:;=/+@% -]*")


def apply_block(params: Mapping[str, Any], changes: Changes) -> None:
    """The work of the module `nouveau_block`."""
    block_rivals(params["blocked"], changes)


def apply_options(params: Mapping[str, Any], changes: Changes) -> None:
    """The work of the module `driver_options`."""
    set_options(params["modules"], changes)


def block_rivals(block: bool, changes: Changes) -> None:
    # A blacklist stops only loading by alias, and initramfs-tools loads the modules that it lists by name.
    rules = [rule for name in driver.RIVALS for rule in (f"blacklist {name}", f"install {name} /bin/false")]
    lines = [f"# {HEADER}", *rules, "options nouveau modeset=0"]
    # Only in this step, or a dry run would plan the build for each of our files.
    initramfs.build_if_missing(changes)
    initramfs.keep_file(BLOCK_FILE, "\n".join(lines) + "\n" if block else None, changes)


def set_options(options: Mapping[str, Mapping[str, Any]], changes: Changes) -> None:
    text = render_options(options)
    set_options_text(text, changes)
    changes.findings += plain.module_options(driver.OPTIONS_FILE, text or "")


def set_options_text(text: str | None, changes: Changes) -> None:
    before = read_text(driver.OPTIONS_FILE)
    marker = Changes(changes.check_mode)
    if not driver.loaded():
        marker.file(driver.LOADED_OPTIONS_FILE, None, marked=False)
    elif before != text and read_text(driver.LOADED_OPTIONS_FILE) is None:
        marker.file(driver.LOADED_OPTIONS_FILE, before or "")
    initramfs.keep_file(driver.OPTIONS_FILE, text, changes)


def render_options(options: Mapping[str, Mapping[str, Any]]) -> str | None:
    lines = []
    for module, parameters in sorted(options.items()):
        if not isinstance(parameters, Mapping):
            raise GpufleetError(f"The options of the module {module} are {parameters!r}.", "Give a mapping.")
        if parameters:
            lines.append(" ".join(["options", _word(module), *(_option(*item) for item in sorted(parameters.items()))]))
    return "\n".join([f"# {HEADER}", *lines]) + "\n" if lines else None


def _word(name: str) -> str:
    if not _WORD.fullmatch(str(name)):
        raise GpufleetError(f"{name!r} cannot name a kernel module or one of its options.")
    return name


def _option(name: str, value: Any) -> str:
    text = str(int(value) if isinstance(value, bool) else value)
    if value is None or not _VALUE.fullmatch(text):
        raise GpufleetError(f"The module option {name} cannot be {value!r}.", "Use letters, digits and _.,:;=/+@%-.")
    return f'{_word(name)}="{text}"' if re.search("[ ;]", text) else f"{_word(name)}={text}"
