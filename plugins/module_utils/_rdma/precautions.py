"""What the distribution's RDMA packages would do unasked to a node that did not have them."""

from __future__ import annotations

import os

from .._core.files import Changes
from .._platform.model import Request
from .._services import masks

ROOT = "/"
_NAMING_RULE = "udev/rules.d/60-rdma-persistent-naming.rules"
_MANAGER_UNIT = "systemd/system/opensm.service"


def take(request: Request, changes: Changes) -> None:
    """Before the inbox set is installed. Both files are the site's from then on."""
    if _is_new(_NAMING_RULE):
        text = (
            "# From gpufleet.cluster. It hides rdma-core's rule of this name, which would rename mlx5_0 to ibp24s0 at\n"
            "# the next boot and so break NCCL_IB_HCA. Delete this file to get those names.\n"
        )
        changes.file(os.path.join(ROOT, "etc", _NAMING_RULE), text)
    # An OFED puts opensm on every node. The distribution's build of it starts a manager on every port.
    if "opensm" in request.related and os.path.exists(os.path.join(ROOT, "usr/sbin/opensm")) and _is_new(_MANAGER_UNIT):
        masks.place(os.path.join(ROOT, "etc", _MANAGER_UNIT), changes)


def _is_new(path: str) -> bool:
    return not any(os.path.lexists(os.path.join(ROOT, folder, path)) for folder in ("etc", "lib", "usr/lib"))
