"""The limit on locked memory, which RDMA needs for every buffer that it registers.

Services ignore limits.conf, and a process keeps the limit that it started with, so each is checked as it runs.
"""

from __future__ import annotations

import glob
import math
import os
import re
import resource
from dataclasses import dataclass
from typing import Sequence

from .._core import isolated, systemd
from .._core.errors import GpufleetError
from .._core.files import HEADER, Changes, peek, read_text
from .._core.findings import finding, pending
from .._probes.memlock import describe, live_bytes, parse_limit
from .._services import units

UNITS = "/etc/systemd/system"
LIMITS_FILE = "/etc/security/limits.d/90-gpufleet-memlock.conf"

_DROP_IN = "90-gpufleet-memlock.conf"
_DROP_IN_TEXT = f"# {HEADER}\n[Service]\nLimitMEMLOCK=infinity\n"


@dataclass(frozen=True)
class Service:
    name: str
    pid: int
    #: What systemd would start it with now.
    limit_bytes: float
    drop_ins: list[str]


def service_name(text: str) -> str:
    name = re.sub(r"\.service$", "", text)
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]*(@[A-Za-z0-9_.-]+)?", name):
        raise GpufleetError(f"{text!r} cannot name a service.", "Name each in full, such as slurmd.")
    return name


def configure(names: Sequence[str] | None, changes: Changes) -> None:
    """A service that is not installed gets its drop-in too, so that it has the limit from its first start.

    With None, all of our files are removed.
    """
    changes.file(LIMITS_FILE, None if names is None else _limits(ceiling_bytes()))
    names = list(map(service_name, names or ()))
    wanted = set(map(_drop_in, names))
    for path in sorted(wanted.union(glob.glob(_drop_in("*")))):
        changes.file(path, _DROP_IN_TEXT if path in wanted else None)
    unread = [
        service.name for service in _services(names) if service.limit_bytes < math.inf and not _overrider(service)
    ]
    if unread:
        obstacle = units.reload_if_idle(changes)
        if obstacle:
            work, remedy = f"lift the memlock limit of {', '.join(unread)}", "Run site.yml again when the node is idle."
            changes.findings.append(pending("rdma", work, obstacle, remedy))
        else:
            changes.note_follow_up("systemd", f"without the memlock limit of {', '.join(unread)}", "reloaded", "reload")


def check(names: Sequence[str], will_restart: bool, changes: Changes) -> None:
    ceiling = ceiling_bytes()
    if ceiling < math.inf:
        found = f"nothing on this node may lock more than {describe(ceiling)}, as in a container"
        remedy = "Raise the limit of the container on its host."
        changes.findings.append(finding("rdma.memlock", "warn", "memlock", "unlimited", found, remedy))
    for path, limit in _lower_for_logins(ceiling):
        _overridden("logins", path, limit, changes)
    for service in _services(names):
        overrider, live = _overrider(service), live_bytes(service.pid) if service.pid else None
        if overrider and service.limit_bytes < ceiling:
            _overridden(service.name, overrider, service.limit_bytes, changes)
        elif live is not None and live < ceiling and not will_restart:
            reason = f"{service.name} has memlock {describe(live)}; restart pending"
            remedy = f"Drain the node and run `systemctl daemon-reload && systemctl restart {service.name}`."
            changes.findings.append(pending("rdma", f"restart {service.name}", reason, remedy))


def ceiling_bytes() -> float:
    """The most that the node can grant. pam_limits refuses every login whose limit cannot be set."""
    try:
        unlimited = (resource.RLIM_INFINITY, resource.RLIM_INFINITY)
        isolated.call(lambda: resource.setrlimit(resource.RLIMIT_MEMLOCK, unlimited), 10)
    except ValueError:
        return resource.getrlimit(resource.RLIMIT_MEMLOCK)[1]
    return math.inf


def _drop_in(name: str) -> str:
    return f"{UNITS}/{name}.service.d/{_DROP_IN}"


def _limits(ceiling: float) -> str:
    value = "unlimited" if ceiling == math.inf else int(ceiling // 1024)
    # On Debian and Ubuntu the wildcard leaves root out.
    return f"# {HEADER}\n* - memlock {value}\nroot - memlock {value}\n"


def _lower_for_logins(ceiling: float) -> list[tuple[str, float]]:
    """pam_limits reads the folder in order, and of two lines for everyone the later counts."""
    later = [path for path in sorted(glob.glob(f"{os.path.dirname(LIMITS_FILE)}/*.conf")) if path > LIMITS_FILE]
    last = {
        side: (path, parse_limit(value) * 1024)
        for path in later
        for kind, value in re.findall(r"^[ \t]*\*\s+(soft|hard|-)\s+memlock\s+(\S+)", peek(path), re.MULTILINE)
        for side in ("soft", "hard")
        if kind in (side, "-")
    }
    return sorted({item for item in last.values() if item[1] < ceiling})


def _services(names: Sequence[str]) -> list[Service]:
    """Those that are installed."""
    if not names or not systemd.is_running():
        return []
    properties = "--property=LoadState,MainPID,LimitMEMLOCKSoft,DropInPaths"
    shown = systemd.systemctl("show", properties, "--", *(f"{name}.service" for name in names), timeout_s=30)
    blocks = shown.check("ask systemd about memlock").stdout.strip().split("\n\n")
    found = (dict(line.partition("=")[::2] for line in block.splitlines()) for block in blocks)
    return [
        Service(name, int(values["MainPID"]), parse_limit(values["LimitMEMLOCKSoft"]), values["DropInPaths"].split())
        for name, values in zip(names, found)
        if values["LoadState"] == "loaded"
    ]


def _overrider(service: Service) -> str | None:
    """The last drop-in that sets the limit and is read after ours."""
    later = [path for path in service.drop_ins if os.path.basename(path) > _DROP_IN]
    setting = [path for path in later if re.search(r"^\s*LimitMEMLOCK\s*=", read_text(path) or "", re.MULTILINE)]
    return setting[-1] if setting else None


def _overridden(subject: str, path: str, limit_bytes: float, changes: Changes) -> None:
    found, remedy = f"{path} sets {describe(limit_bytes)}", "Remove that line, which overrides ours."
    changes.findings.append(finding("rdma.memlock", "warn", f"memlock of {subject}", "unlimited", found, remedy))
