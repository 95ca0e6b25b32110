"""Which run comes next for a finding: the one that fixes it, or else the one that checks it again."""

from __future__ import annotations

from ...module_utils._core.findings import DRIFT, PENDING, UNTESTED, Run, is_bad, is_raised
from .._acceptance import carried
from .._components import registry
from .._components.model import Stage
from .._core.modes import Mode
from .._run.run_state import RunState
from .model import Entry

#: These roles ask the other nodes before they change a server, so a run that is limited to the server would not do.
_SERVERS: dict[str, Run] = {"opensm": "opensm", "nfs_server": "nfs_server"}
_BY_STAGE: dict[Stage, Run] = {Stage.VERIFY: "verify", Stage.FABRIC: "fabric", Stage.ALL_REDUCE: "all_reduce"}
#: An upgrade has no entry, since its own summary says how to continue.
_BY_MODE: dict[Mode, Run] = {
    Mode.PREFLIGHT: "preflight",
    Mode.SITE: "site",
    Mode.AUDIT: "audit",
    Mode.VERIFY: "verify",
    Mode.ALL_REDUCE: "all_reduce",
    Mode.FABRIC: "fabric",
}


def with_next_run(item: Entry, run: RunState) -> Entry:
    """The finding with its `next_run`, which is dropped if it passed, is waived, or has another as its cause."""
    chosen = item.get("next_run") or _default_run(item, run)
    entry = item.copy()
    entry.pop("next_run", None)
    if chosen and is_raised(item) and "waiver" not in item and "follows_from" not in item:
        entry["next_run"] = chosen
    return entry


def _default_run(item: Entry, run: RunState) -> Run | None:
    # Only the operator knows the command that began it.
    if (item["check"], item["subject"]) == (PENDING, "maintenance"):
        return None
    step = registry.STEPS.get(item.get("step", ""))
    if run.mode is Mode.UNINSTALL:
        # Any other run would install the node again. What only warns is not cured by repeating this one.
        return "uninstall" if is_bad(item) or item["check"] == PENDING else None
    if step and step.stage is Stage.CONVERGE and (item["check"] == PENDING or item["check"].startswith(DRIFT)):
        return _SERVERS.get(registry.role_of(step.name), "site") if run.mode in _BY_MODE else None
    # The checks lacked root, and repeating the command would not change that.
    if (item["check"], item.get("step")) == (UNTESTED, "verify_health"):
        return None
    if item["check"] == "rdma.manager" and run.variables.get("groups", {}).get("subnet_managers"):
        return "opensm"
    if run.mode is Mode.RESUME and is_bad(item):
        return "resume"
    if item["check"].startswith("peers."):
        return "peers"
    if run.mode is Mode.ACCEPTANCE or carried.is_of_the_gpus(item):
        return "acceptance"
    if step and step.stage in _BY_STAGE:
        return _BY_STAGE[step.stage]
    return "check" if run.mode is Mode.SITE and run.check_mode else _BY_MODE.get(run.mode)
