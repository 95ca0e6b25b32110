"""Whether a node in quarantine that has no failure has also shown that it is cured."""

from __future__ import annotations

from ...module_utils._core.findings import Finding, finding
from .._run.run_state import RunState

CHECK = "watch.release"


def refusal(run: RunState, standing: str) -> Finding | None:
    """A busy node passes verification on its passive checks alone. That is not enough to return it."""
    kernels = [item for item in run.outcome("verify_cuda").get("findings") or () if item["check"] == "cuda.kernel"]
    skipped = next((item for item in kernels if item["status"] == "skip"), None)
    if skipped and not run.check_mode:
        found = f"a GPU could not be tested: {skipped['found']}"
        remedy = "Run it again when the node is idle, and its GPUs allow computing."
    elif standing != "ok" or not kernels:
        found, remedy = "not every check was made", "See the node's other findings."
    else:
        return None
    return finding(CHECK, "fail", "still in quarantine", "", found, remedy, "resume")


def line(run: RunState) -> str:
    """For the summary."""
    released = run.outcome("health_watch_release")
    if released.get("other_drains"):
        return f"passed, and stays closed: {'; '.join(released['other_drains'])}"
    if released.get("is_released"):
        return "would be tested, and returned if it passes" if run.check_mode else "back in service"
    return "stays in quarantine" if run.outcome("health_watch_query").get("is_quarantined") else ""
