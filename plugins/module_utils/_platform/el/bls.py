"""GRUB's menu on Enterprise Linux, where the command `blscfg` makes an entry of each Boot Loader Specification file."""

from __future__ import annotations

import os
import re
import shlex
from typing import Mapping

from ..._core.files import list_dir, peek
from .. import grub_menu
from ..detection import os_release
from . import conventions, notation

BOOT = "/boot"
FIRMWARE = "/sys/firmware/efi"
#: Ends the name of the entry, and begins that of the image, which dracut makes once from the first kernel.
(RESCUE,) = conventions.RESCUE_PREFIX

_IMPORT = re.compile(r"^[ \t]*(?:blscfg|bls_import)[ \t]*$", re.MULTILINE)
#: It sets the default only on image-based systems, after several failed boots.
_FALLBACK = re.compile(r"^### BEGIN (\S+_fallback_counting) ###$.*?^### END \1 ###$", re.MULTILINE | re.DOTALL)
_ASSIGNMENT = re.compile(r'^[ \t]*set (\w+)="([^"]*)"', re.MULTILINE)
#: Up to the first semicolon that is neither quoted nor escaped, which ends GRUB's command.
_COMMAND = re.compile(r"""(?:\\.|'[^']*'|"[^"]*"|[^;])*""")


def menu_file() -> str:
    """The file on the EFI partition normally only loads the one in /boot/grub2, but may have been written over."""
    system = os_release().get("ID", "")
    on_partition = f"{BOOT}/efi/EFI/{'redhat' if system == 'rhel' else system}/grub.cfg"
    if os.path.isdir(FIRMWARE) and "### BEGIN" in peek(on_partition):
        return on_partition
    return f"{BOOT}/grub2/grub.cfg"


def environment_file() -> str:
    return os.path.join(os.path.dirname(menu_file()), "grubenv")


def is_enabled() -> bool:
    return bool(_IMPORT.search(peek(menu_file())))


def entry_files() -> list[str]:
    """In the menu's order. GRUB compares their names as those of packages, and puts the newest first."""
    folder = f"{BOOT}/loader/entries"
    names = [name[: -len(".conf")] for name in list_dir(folder) if name.endswith(".conf") and not name.startswith(".")]
    names.sort(key=lambda name: list(map(notation.sort_key, name.rsplit("-", 2))), reverse=True)
    return [f"{folder}/{name}.conf" for name in names]


def menu() -> str:
    """grub.cfg as GRUB runs it, with the entries written out in the place of `blscfg`."""
    config = _FALLBACK.sub("", peek(menu_file()))
    variables = {**dict(_ASSIGNMENT.findall(config)), **grub_menu.variables(peek(environment_file()))}
    entries = "".join(
        menu_entry(os.path.basename(path)[: -len(".conf")], peek(path), variables) for path in entry_files()
    )
    return _IMPORT.sub(lambda _match: entries, config, count=1)


def menu_entry(name: str, text: str, variables: Mapping[str, str]) -> str:
    """What GRUB makes of one file. It reads the first line of each key but initrd, and skips a file with no kernel."""
    values = dict(reversed(re.findall(r"^[ \t]*(\w+)[ \t]+(.*)$", text, re.MULTILINE)))
    if "linux" not in values:
        return ""
    options = re.sub(r"\$(\w+)", lambda match: variables.get(match[1], ""), values.get("options", ""))
    command = _COMMAND.findall(f"linux {values['linux']} {options}")[0]
    title = values.get("title", values["linux"])
    initramfs = shlex.join(["initrd", *" ".join(re.findall(r"(?m)^[ \t]*initrd[ \t]+(.*)$", text)).split()])
    return f"menuentry {shlex.quote(title)} --id {shlex.quote(name)} {{\n{command}\n{initramfs}\n}}\n"
