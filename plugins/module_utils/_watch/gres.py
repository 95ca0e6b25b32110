"""Does Slurm hand out the GPUs that the node has? No I/O."""

from __future__ import annotations

import re

from .._core.findings import Finding, Status, finding

CHECK = "slurm.gres"
_MIG_PROFILE = re.compile(r"[0-9]g\.[0-9]+gb")


def gpu_count(gres: str) -> int:
    """From a list such as gpu:h100:8(S:0-1),shard:64. An item without a count stands for one."""
    items = (item.split(":") for item in re.sub(r"\([^)]*\)", "", gres).split(","))
    return sum(int(parts[-1]) if parts[-1].isdecimal() else 1 for parts in items if parts[0] == "gpu")


def compare(gres: str, gpus: int) -> Finding:
    if _MIG_PROFILE.search(gres):
        return finding(CHECK, "skip", "Slurm's Gres", found="it counts MIG instances")
    declared = gpu_count(gres)
    status: Status = "pass" if declared == gpus else "fail" if declared > gpus else "warn"
    remedy = "Correct Gres= in the node's line of slurm.conf, and gres.conf."
    return finding(CHECK, status, "Slurm's Gres", f"the node's {gpus} GPUs", f"{declared}, in Gres={gres}", remedy)
