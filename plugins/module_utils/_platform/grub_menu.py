"""Which kernel GRUB will boot, from the grub.cfg that grub-mkconfig wrote and from grubenv. No I/O."""

from __future__ import annotations

import re
import shlex
from dataclasses import dataclass, field
from typing import Callable, Literal

_LOADERS = ("linux", "linuxefi", "linux16")
_INITRAMFS_LOADERS = ("initrd", "initrdefi", "initrd16")
_IMAGE = re.compile(r"vmlinu[xz]-([^/]+)$")
#: Ubuntu's script for ZFS writes the second.
_ID_OPTIONS = ("$menuentry_id_option", "${menuentry_id_option}", "--id")
_DEFAULT = re.compile(r"""^\s*set default=["']?(.*?)["']?\s*$""", re.MULTILINE)

#: Why an entry cannot boot: its kernel's usual initramfs is gone, it names none, or another file of it is gone.
Fault = Literal["no_initramfs", "initramfs_not_named", "missing_file"]


@dataclass
class _Entry:
    names: tuple[str, ...] = ()
    kernel: str | None = None
    arguments: tuple[str, ...] = ()
    image: str = ""
    initramfs_files: tuple[str, ...] = ()
    children: list[_Entry] = field(default_factory=list)

    @property
    def uses_initramfs(self) -> bool:
        return bool(self.initramfs_files) or any(child.uses_initramfs for child in self.children)


def variables(environment: str) -> dict[str, str]:
    return dict(line.partition("=")[::2] for line in environment.splitlines() if not line.startswith("#"))


def default_entry(config: str, environment: str) -> tuple[str | None, tuple[str, ...]]:
    """The release of the default entry's kernel, or None where it boots something else, and its command line."""
    entry = _default(config, environment)
    return entry.kernel, entry.arguments


def fault(config: str, environment: str, exists: Callable[[str], bool]) -> Fault | None:
    """Of the default entry. Some cloud images boot without an initramfs, and then no entry names one."""
    entry = _default(config, environment)
    if entry.kernel is None:
        return None
    missing = {path.rpartition("/")[2] for path in (entry.image, *entry.initramfs_files) if not exists(path)}
    if missing - {f"initrd.img-{entry.kernel}", f"initramfs-{entry.kernel}.img"}:
        return "missing_file"
    if missing:
        return "no_initramfs"
    return "initramfs_not_named" if not entry.initramfs_files and _menu(config).uses_initramfs else None


def _default(config: str, environment: str) -> _Entry:
    saved = variables(environment)
    # The first assignments are the branch for next_entry, which `grub-reboot` sets for one boot.
    default = ["0", *_DEFAULT.findall(config)][-1]
    if default in ("${saved_entry}", "$saved_entry"):
        default = saved.get("saved_entry", "")
    entry = _menu(config)
    for part in (saved.get("next_entry") or default).split(">"):
        entry = _select(entry, part)
    while entry.children:
        entry = entry.children[0]
    return entry


def entry_of(config: str, release: str) -> str | None:
    """The value of GRUB_DEFAULT that boots the kernel whatever else is installed: the ids of its submenu and entry."""
    menu = _menu(config).children
    nested = ((submenu, entry) for submenu in menu for entry in submenu.children)
    paths = [*nested, *((entry,) for entry in menu)]
    # The first of a kernel's entries is the plain one, and the next its recovery mode.
    path = next((path for path in paths if path[-1].kernel == release and all(item.names for item in path)), None)
    return ">".join(item.names[-1] for item in path) if path else None


def _select(menu: _Entry, name: str) -> _Entry:
    """By number, title or id. GRUB takes the first entry when it finds no such thing."""
    for position, entry in enumerate(menu.children):
        if name in (str(position), *entry.names):
            return entry
    return menu.children[0] if menu.children else menu


def _menu(config: str) -> _Entry:
    stack = [_Entry()]
    for line in map(str.strip, config.splitlines()):
        if line.endswith("{") and not line.startswith("#"):
            entry = _Entry(_names(line))
            if line.startswith(("menuentry", "submenu")):
                stack[-1].children.append(entry)
            stack.append(entry)
        elif line == "}" and len(stack) > 1:
            stack.pop()
        elif line.startswith(_LOADERS):
            words = _words(line)
            image = _IMAGE.search(words[1]) if len(words) > 1 and words[0] in _LOADERS else None
            if image:
                stack[-1].kernel, stack[-1].image, stack[-1].arguments = image[1], words[1], tuple(words[2:])
        elif line.startswith(_INITRAMFS_LOADERS) and (words := _words(line))[0] in _INITRAMFS_LOADERS:
            paths = (re.sub(r"^\(.*?\)", "", word) for word in words[1:])
            # A variable, such as tuned's, may well be empty.
            stack[-1].initramfs_files += tuple(path for path in paths if "$" not in path)
    return stack[0]


def _words(line: str) -> list[str]:
    """GRUB quotes as a shell does."""
    try:
        return shlex.split(line)
    except ValueError:
        return line.split()


def _names(line: str) -> tuple[str, ...]:
    words = _words(line.replace(" --id=", " --id "))
    ids = [value for option, value in zip(words, words[1:]) if option in _ID_OPTIONS]
    return (*words[1:2], *ids)
