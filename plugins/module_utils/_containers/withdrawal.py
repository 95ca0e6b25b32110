"""Takes the NVIDIA runtime out of the site's files again, before the toolkit that provides it is removed."""

from __future__ import annotations

import os

from .._core import removal, systemd, unit_files
from .._core.files import Changes, read_text, write_sites_file
from . import (
    backups,
    cdi,
    cdi_files,
    containerd_files,
    containerd_imports,
    crio_files,
    daemon_json,
    docker_files,
    rollout,
    toml,
    tree,
)
from .known import PROGRAMS
from .plan import NVIDIA, drop_in_path, is_another_program


def withdraw(changes: Changes) -> None:
    """The caller has asked the guard. It restarts the runtimes each time, so that an interrupted call is finished."""
    _docker(changes)
    _containerd(changes)
    for path in removal.ours(crio_files.load()[1]):
        removal.delete(path, changes)
    # We or the toolkit have generated these, and they name its hooks. One of another name is the site's.
    for path in (path for path in cdi_files.find() if os.path.basename(path) == cdi.NAME):
        removal.delete(path, changes)
    for name, unit in systemd.units([f"{runtime}.service" for runtime in PROGRAMS]).items():
        if unit.active:
            changes.note_follow_up(name, "running with the NVIDIA runtime", "restarted", "restart")
            if not changes.check_mode:
                systemd.systemctl("reset-failed", name)
                systemd.systemctl("restart", name, timeout_s=rollout.RESTART_TIMEOUT_S).check(f"restart {name}")


def _docker(changes: Changes) -> None:
    """The keys from container_toolkit_docker_settings are the site's own choice, such as where its images are."""
    flags = unit_files.arguments("docker.service", docker_files.PROGRAM)
    path = unit_files.option(flags, "--config-file") or docker_files.CONFIG
    text = read_text(path) or ""
    before = after = docker_files.parse(text, path)
    originals = [(docker_files.parse(copy, path), copy) for copy in backups.of(path)]
    keys = [name.split(".") for name in rollout.claims("docker")]
    if not is_another_program(tree.get(before, "runtimes", NVIDIA, "path")):
        keys.append(["runtimes", NVIDIA])
        if before.get("default-runtime") == NVIDIA:
            keys.append(["default-runtime"])
    for key in (key for key in keys if tree.get(before, *key) is not None):
        after = tree.merged(after, tree.nest(key, None))
        # The site's own default, which ours has replaced.
        earlier = tree.get(originals[0][0], *key) if originals else None
        if key == ["default-runtime"] and earlier not in (None, NVIDIA):
            after = tree.merged(after, tree.nest(key, earlier))
        if after.get(key[0]) == {}:
            after = tree.merged(after, {key[0]: None})
    if after != before:
        original = next((copy for settings, copy in originals if settings == after), None)
        _restore(path, daemon_json.render(after, like=text) if original is None and after else original, changes)


def _containerd(changes: Changes) -> None:
    root = containerd_files.root_path()
    folder = os.path.join(os.path.dirname(root), "conf.d")
    drop_in = drop_in_path(folder)
    if not removal.ours(drop_in):
        return
    found = toml.parse(read_text(root) or "", root)
    imports = list(found.data.get("imports", ()))
    # Where the site's own files lie in the folder, it may have come to rely on the import, which harms nothing.
    if imports and os.listdir(folder) == [os.path.basename(drop_in)]:
        for original in (*backups.of(root), None):
            if _with_our_import(original or "", found, imports[-1], root) == found.text:
                _restore(root, original, changes)
                break
    removal.delete(drop_in, changes)


def _with_our_import(original: str, found: toml.Document, entry: str, root: str) -> str:
    start = toml.parse(original, root)
    if not start.data:
        start = toml.parse(f"version = {found.data.get('version', 1)}\n{original}", root)
    return containerd_imports.with_import(start, entry)


def _restore(path: str, text: str | None, changes: Changes) -> None:
    """None for a file that we have made. The diff shows no content, which may hold a registry's password."""
    if text is None:
        removal.delete(path, changes)
        return
    changes.note(path, "with the NVIDIA runtime", "without it", "file")
    if not changes.check_mode:
        write_sites_file(path, text)
