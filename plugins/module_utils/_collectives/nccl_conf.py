"""Our block in /etc/nccl.conf, with the values that differ from node to node."""

from __future__ import annotations

import os
import stat
from typing import Any, Mapping, Sequence

from .._core import blocks
from .._core.errors import GpufleetError
from .._core.files import Changes
from .._core.findings import OVERRIDDEN, finding
from .._fabric import survey
from .._probes import libraries, network

PATH = libraries.NCCL_CONF
OPTIONS: dict[str, Any] = {
    "rails": {"type": "list", "elements": "str", "default": []},
    "rail_count": {"type": "int"},
    "address": {"type": "str"},
}
_TIMEOUT_S = 30


def apply(params: Mapping[str, Any], changes: Changes) -> None:
    """The work of the module `nccl_conf`."""
    converge(params["settings"], params, changes)


def interface(address: str | None) -> tuple[str | None, str | None]:
    """The name and the address of the interface that has `address`, or else of the default route's."""
    own = [(name, item.partition("/")[0]) for name, found in network.addresses().items() for item in found]
    name, first = next((pair for pair in own if pair[1] == address), own[0] if own else (None, None))
    return name, address or first


def ports(params: Mapping[str, Any]) -> dict[str, Any]:
    found = survey.take(params["rails"], params["rail_count"], _TIMEOUT_S)
    if found["status"] == "timeout":
        raise GpufleetError("The RDMA adapters did not answer.", "See `dmesg` on the node.")
    return found


def resolve(lines: Sequence[str], params: Mapping[str, Any]) -> dict[str, str | None]:
    """Lines of NAME=VALUE, with `auto` replaced. A value is None where the node has nothing to name."""
    settings: dict[str, str | None] = dict(line.partition("=")[::2] for line in lines)
    if settings.get("NCCL_IB_HCA") == "auto":
        settings["NCCL_IB_HCA"] = ports(params)["nccl_ib_hca"]
    if settings.get("NCCL_SOCKET_IFNAME") == "auto":
        name = interface(params["address"])[0]
        # Without the "=", NCCL takes eth1 to mean eth10 too.
        settings["NCCL_SOCKET_IFNAME"] = name and f"={name}"
    return settings


def converge(lines: Sequence[str], params: Mapping[str, Any], changes: Changes) -> None:
    nothing = {"NCCL_IB_HCA": "# No rails.", "NCCL_SOCKET_IFNAME": "# No interface."}
    written = [nothing[name] if value is None else f"{name}={value}" for name, value in resolve(lines, params).items()]
    # At the top, because NCCL keeps the first value that it reads.
    blocks.keep(PATH, ["# From nccl_settings.", *written], at_top=True, changes=changes)
    # The file is the site's, so its mode stays. An ACL shows in the group's bits.
    if written and os.path.exists(PATH) and not os.stat(PATH).st_mode & (stat.S_IRGRP | stat.S_IROTH):
        found, remedy = "only its owner can read it", f"Run `chmod 644 {PATH}`."
        changes.findings.append(finding(OVERRIDDEN, "fail", PATH, "a file that jobs can read", found, remedy))
