"""What kind of file system a path lies on, read without touching the path."""

from __future__ import annotations

import os
import re

from ..files import peek

_SHARED = re.compile(r"nfs4?|lustre|gpfs|beegfs|ceph|cifs|smb3|wekafs|fuse\.(glusterfs|sshfs|ceph-fuse|daos)")


def is_shared(path: str) -> bool:
    rows = (line.split() for line in peek("/proc/self/mounts").splitlines())
    kinds = {row[1].replace("\\040", " ").rstrip("/") + "/": row[2] for row in rows if len(row) > 2}
    inside = os.path.normpath(path) + "/"
    return bool(_SHARED.fullmatch(kinds.get(max(filter(inside.startswith, kinds), key=len, default=""), "")))
