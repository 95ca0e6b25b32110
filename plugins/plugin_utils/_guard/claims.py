"""Keeps two runs from changing one node at once. The claim is made in the round trip that reads the node."""

from __future__ import annotations

import fcntl
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from ansible import constants

from ...module_utils._core.files import list_dir
from ...module_utils._core.findings import Finding, finding
from ...module_utils._journal.claim import describe
from .._components import registry
from .._core.modes import Mode
from . import keeper, owners

CHECK = "claim"
_GIVEN_UP = "gpufleet-refused"

#: Calls the module node_claim with these arguments.
Call = Callable[..., dict[str, Any]]


def is_needed(mode: Mode, role: str | None) -> bool:
    if mode is Mode.ROLE:
        return role is not None and not registry.BY_ROLE[role].is_harmless
    return mode in (Mode.SITE, Mode.UNINSTALL, Mode.UPGRADE, Mode.ACCEPTANCE)


def this_run() -> dict[str, str]:
    """The same in every task of one ansible-playbook, which has a temporary folder for as long as it runs."""
    run = owners.this_run()
    return {**run, "id": f"{run['machine']} {run['pid']} {run['birth']}", "folder": str(constants.DEFAULT_LOCAL_TMP)}


def take(call: Call, may_take_over: bool = False, stops_whole_run: bool = False, **options: Any) -> dict[str, Any]:
    """The module's result. Its `rival` is the other run that has claimed the node, or empty."""
    owner = this_run()
    # With these the node can tell by itself that the last run has ended, which saves every run a second call.
    folders = [name for name in list_dir(os.path.dirname(owner["folder"])) if name.startswith("ansible-local-")]
    result = call(owner=owner, live_folders=folders, **options)
    rival = result["rival"]
    if not rival:
        return result
    is_alive = owners.is_alive(rival)
    if is_alive is None and not may_take_over:
        return result
    if is_alive and not (stops_whole_run and _has_given_up(rival, owner)):
        return result
    # Ansible reports the interpreter that it has discovered only once.
    return {**result, **call(owner=owner, live_folders=folders, replaces=rival["id"], **options)}


def hold(connection: Any) -> None:
    """To another controller the claim lasts as long as the SSH connection, so that must last as long as the run."""
    if connection.transport != "ssh":
        return
    ssh, owner = connection.get_option("ssh_executable"), this_run()
    # As the plugin's own `reset` builds it. No public method gives the path of the shared connection.
    command = list(map(os.fsdecode, connection._build_command(ssh, "ssh", "-O", "check", connection.host)))
    # Without sshpass, since this needs no login.
    keeper.keep(command[command.index(ssh) :], owner["folder"], int(owner["pid"]))


def _has_given_up(rival: Mapping[str, str], owner: Mapping[str, str]) -> bool:
    """Two runs that start together may each get some of the nodes. The first to notice gives up, and marks that."""
    folder = os.open(os.path.dirname(owner["folder"]), os.O_RDONLY)
    try:
        fcntl.flock(folder, fcntl.LOCK_EX)
        if os.path.exists(os.path.join(rival["folder"], _GIVEN_UP)):
            return True
        Path(owner["folder"], _GIVEN_UP).touch()
        return False
    finally:
        os.close(folder)


def refusal(rival: Mapping[str, str]) -> Finding:
    remedy = "Let it finish, or leave the node out with --limit."
    if owners.is_alive(rival) is None:
        remedy += " If it has ended, wait until its SSH connection has closed, or add -e upgrade_take_over=true."
    return finding(CHECK, "fail", "another run", "", f"{describe(rival)} is working on this node", remedy)
