"""The units that mount the shares at boot, and make services wait for them.

They are units and not lines of fstab, because systemd's fstab generator looks at every mount point on every reload,
and so waits for a dead server each time that a package is installed.
"""

from __future__ import annotations

import os
from typing import Sequence

from .._core.files import HEADER, list_dir, peek
from . import mount_options, paths
from .target import Target

DIRECTORY = "/etc/systemd/system"
_RETRY = "gpufleet-nfs@.service"
_WAIT = "gpufleet-nfs-wait@.service"
_DROP_IN = "gpufleet-nfs.conf"
_BOOT = "multi-user.target"
_DESCRIPTION = "Description=NFS share "

_TEMPLATE = f"""\
# {HEADER}
[Unit]
{{unit}}
DefaultDependencies=no
After=sysinit.target
Conflicts=shutdown.target
Before=shutdown.target

[Service]
Type={{kind}}
ExecStart=/bin/sh -c 'until systemctl {{verb}} -- "$$1"; do sleep {{pause_s}}; done' sh %i.mount
"""
#: A mount unit is tried once, and mount.nfs gives up at once where there is no route or the name does not resolve.
#: These are two because the boot does not finish while a oneshot runs, and only a service that asked may hold it up.
_TEMPLATES = {
    _RETRY: _TEMPLATE.format(
        unit="Description=Mount %f, however late the network or the server is", kind="simple", verb="start", pause_s=5
    ),
    _WAIT: _TEMPLATE.format(
        unit=f"Description=Wait for %f\nWants={_RETRY.replace('@', '@%i')}",
        kind="oneshot",
        verb="is-active --quiet",
        pause_s=1,
    ),
}


def _instance(template: str, path: str) -> str:
    return template.replace("@", f"@{paths.unit_stem(path)}")


def retry_unit(path: str) -> str:
    return _instance(_RETRY, path)


def wait_unit(path: str) -> str:
    return _instance(_WAIT, path)


def mount_unit(path: str) -> str:
    return f"{paths.unit_stem(path)}.mount"


def unit_file(path: str) -> str:
    return f"{DIRECTORY}/{mount_unit(path)}"


def is_ours(path: str) -> bool:
    """Whether a unit of ours mounts a share there."""
    return HEADER in peek(unit_file(path))


def is_the_sites(file: str) -> bool:
    return os.path.lexists(file) and HEADER not in peek(file)


def files(targets: Sequence[Target], of_others: Sequence[str] = ()) -> dict[str, str | None]:
    """Each file's text, or None for one of ours that must go. What is there for the mount points `of_others` stays."""
    entries = [f"{DIRECTORY}/{name}" for name in list_dir(DIRECTORY)]
    earlier = [file for file in entries if file.endswith(".mount") and _DESCRIPTION in peek(file)]
    earlier += [f"{folder}/{_DROP_IN}" for folder in entries if folder.endswith(".d")]
    earlier += [f"{DIRECTORY}/{name}" for name in _TEMPLATES]
    wanted: dict[str, str | None] = {file: None for file in earlier if HEADER in peek(file)}
    for path in of_others:
        wanted.pop(unit_file(path), None)
    if not targets and not of_others:
        return wanted
    wanted.update({f"{DIRECTORY}/{name}": text for name, text in _TEMPLATES.items()})
    wanted.update({unit_file(target.path): _mount_text(target) for target in targets})
    drop_ins = [file for file in wanted if file.endswith(_DROP_IN)]
    units = {
        path: [file for file in drop_ins if _names(peek(file), retry_unit(path), wait_unit(path))] for path in of_others
    }
    for target in targets:
        units[target.path] = [f"{DIRECTORY}/{unit}.d/{_DROP_IN}" for unit in (_BOOT, *target.share.required_by)]
    lines: dict[str, list[str]] = {}
    for path in sorted(units):
        wait = wait_unit(path)
        for file in units[path]:
            # Requiring the mount would keep the service down after one failed attempt, and stop it with an unmount.
            settings = [f"Wants={wait}", f"After={wait} {mount_unit(path)}"]
            lines.setdefault(file, []).extend([f"Wants={retry_unit(path)}"] if f"/{_BOOT}.d/" in file else settings)
    wanted.update({file: "\n".join([f"# {HEADER}", "[Unit]", *settings, ""]) for file, settings in lines.items()})
    return wanted


def _names(drop_in: str, *units: str) -> bool:
    return any(f"Wants={unit}" in drop_in.splitlines() for unit in units)


def _mount_text(target: Target) -> str:
    # With nofail, neither remote-fs.target nor logins wait for the mount.
    lines = [
        *(f"# {HEADER}", "[Unit]", _DESCRIPTION + target.share.source),
        *(["After=nfs-server.service"] if target.share.loopback else []),
        *("", "[Mount]", f"What={target.what}", f"Where={target.path}", f"Type={target.kind}"),
        *(f"Options={target.option_text},nofail{'' if target.is_bind else mount_options.ONCE}", ""),
    ]
    return "\n".join(lines).replace("%", "%%")
