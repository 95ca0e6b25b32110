"""What kind of file system a path lies on."""

from __future__ import annotations

import os
import re

from .. import isolated
from ..files import peek

_SHARED = re.compile(r"nfs4?|autofs|lustre|gpfs|beegfs|ceph|cifs|smb3|wekafs|fuse\.(glusterfs|sshfs|ceph-fuse|daos)")


def is_shared(path: str) -> bool:
    try:
        path = isolated.call(lambda: os.path.realpath(path), 30)
    except TimeoutError:
        # Only a dead server keeps a path from being followed.
        return True
    rows = (line.split() for line in peek("/proc/self/mounts").splitlines())
    kinds = {row[1].replace("\\040", " ").rstrip("/") + "/": row[2] for row in rows if len(row) > 2}
    inside = path.rstrip("/") + "/"
    return bool(_SHARED.fullmatch(kinds.get(max(filter(inside.startswith, kinds), key=len, default=""), "")))
