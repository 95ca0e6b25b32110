"""The next command for a finding, as the operator would type it."""

from __future__ import annotations

import os
import shlex
from collections.abc import Collection
from typing import NamedTuple

from ...module_utils._core.findings import Run
from .model import Invocation

#: More nodes than this are not listed in --limit. The command then repeats the --limit of this run.
_MOST_NAMED = 32


class _Command(NamedTuple):
    playbook: str
    options: tuple[str, ...] = ()
    #: False where the run needs the other nodes too: to pair them, or to ask who depends on a server.
    is_limited_to_hosts: bool = True


_COMMANDS: dict[Run, _Command] = {
    "site": _Command("site"),
    "check": _Command("site", ("--check", "--diff")),
    "driver_upgrade": _Command("site", ("--tags", "driver_upgrade")),
    "kernel_upgrade": _Command("site", ("--tags", "kernel_upgrade")),
    "ofed_upgrade": _Command("site", ("--tags", "ofed_upgrade")),
    "opensm": _Command("site", ("--tags", "opensm"), is_limited_to_hosts=False),
    "nfs_server": _Command("site", ("--tags", "nfs_server"), is_limited_to_hosts=False),
    "preflight": _Command("preflight"),
    "verify": _Command("verify"),
    "peers": _Command("verify", is_limited_to_hosts=False),
    "audit": _Command("audit"),
    "fabric": _Command("fabric", is_limited_to_hosts=False),
    "all_reduce": _Command("all_reduce", is_limited_to_hosts=False),
    "resume": _Command("resume"),
    "uninstall": _Command("uninstall"),
    "reboot": _Command("maintain", ("-e", "maintenance_reboot=true")),
    "acceptance": _Command("acceptance"),
    "lock": _Command("lock", is_limited_to_hosts=False),
}
#: Tests of several nodes, which repeat the --limit of this run.
_GROUP_TESTS = ("peers", "fabric", "all_reduce")


def command(how: Invocation | None, run: Run | None, hosts: Collection[str]) -> str:
    """The shell command for `run` on `hosts`, or an empty string if there is no next run."""
    if not how or not run:
        return ""
    chosen = _COMMANDS[run]
    if not chosen.is_limited_to_hosts:
        limit = how["limit"] if run in _GROUP_TESTS else None
    else:
        # A wider limit would reboot healthy nodes too.
        limit = ",".join(hosts) if len(hosts) <= _MOST_NAMED or run == "reboot" else how["limit"]
    words = ["ansible-playbook", _playbook(chosen.playbook, how["clone"]), *how["options"], *chosen.options]
    return shlex.join([*words, "--limit", limit] if limit else words)


def _playbook(name: str, clone: str | None) -> str:
    if clone is None:
        return f"gpufleet.cluster.{name}"
    return os.path.normpath(os.path.join(clone, "site.yml" if name == "site" else f"playbooks/{name}.yml"))
