"""Which versions and packages a rollout moves on one node, as data and as lines of the printed plan."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

from ...module_utils._journal import journal
from ...module_utils._platform import versions
from .._run.run_state import RunState

Versions = dict[str, str | None]

_SET_TITLES = {"nvlsm": "NVLSM", "cuda": "CUDA", "cudnn": "cuDNN", "nccl": "NCCL", "dcgm": "DCGM", "rdma": "RDMA"}
VERSION_TITLES = {"driver": "driver", "kernel": "kernel", "cuda": "CUDA", "cudnn": "cuDNN", "nccl": "NCCL"}


def version_change(
    run: RunState, operation: str, packages: Mapping[str, Any], facts: Mapping[str, Any]
) -> tuple[Versions, Versions]:
    """Each component's version before and after. `facts` are from the passive checks, if they ran."""
    node = run.node
    recorded = packages["rollback"]["versions"] if run.plan["is_gpu_node"] else {}
    before = {"driver": node.loaded_driver.version if node.loaded_driver else None, "kernel": node.running_kernel}
    before |= {name: facts[name] for name in VERSION_TITLES if name in facts}
    if operation == "rollback":
        return before, before | recorded
    if operation != "upgrade":
        return before, dict(before)
    after = before | {"driver": node.library_version, "kernel": target_kernel(run)}
    if node.upgrade.phase in journal.OPEN:
        before |= recorded
    if runfile_line(run):
        after["driver"] = versions.upstream(run.stack.driver or "")
    for name, change in changing_sets(packages).items():
        step = _main_step(name, change, run)
        old, new = (step[side] and versions.upstream(step[side]) for side in ("before", "after"))
        if name == "nvidia_driver":
            after["driver"] = _driver_release(run, change)
        else:
            before.setdefault(name, old)
            after[name] = new
    return before, after


def target_kernel(run: RunState) -> str:
    return str(run.outcome("upgrade_kernel_choice").get("release", run.node.running_kernel))


def changing_sets(packages: Mapping[str, Any]) -> dict[str, Mapping[str, Any]]:
    return {name: item for name, item in packages["sets"].items() if item["steps"] and item["members"]}


def runfile_line(run: RunState) -> str | None:
    """None unless the upgrade replaces a driver that came from a runfile."""
    node, runfiles, stack = run.node, run.plan["files"]["driver"], run.stack
    module = node.kernels[node.running_kernel].nvidia_module
    before = f"{node.library_version} ({module.kernel_modules if module else 'no module'})"
    after = f"{versions.upstream(stack.driver or '')} ({stack.kernel_modules})"
    if not node.runfile_evidence or not (runfiles.get("replace") or (runfiles.get("wanted") and before != after)):
        return None
    return f"driver {before} from a runfile -> {after} from {'packages' if runfiles.get('replace') else 'a runfile'}"


def driver_line(run: RunState, change: Mapping[str, Any] | None) -> str | None:
    """None unless the release or the kind of kernel modules changes."""
    if not change:
        return None
    loaded = run.node.loaded_driver
    before = f"{loaded.version} ({loaded.kernel_modules})" if loaded else "none loaded"
    after = f"{_driver_release(run, change)} ({run.stack.kernel_modules})"
    return f"driver {before} -> {after}" if before != after else None


def _driver_release(run: RunState, change: Mapping[str, Any]) -> str:
    return versions.upstream(change["members"][run.plan["sets"]["nvidia_driver"]["packages"][0]["name"]])


def _main_step(name: str, change: Mapping[str, Any], run: RunState) -> Mapping[str, Any]:
    """The change to the package that the set names first."""
    named = [item["name"] for item in run.plan["sets"][name]["packages"]]
    steps: Sequence[Mapping[str, Any]] = change["steps"]
    return min(steps, key=lambda step: named.index(step["name"]) if step["name"] in named else len(named))


def set_line(name: str, change: Mapping[str, Any], run: RunState) -> str:
    step = _main_step(name, change, run)
    title = _SET_TITLES.get(name, name.replace("_", " "))
    return f"{title}: {step['name']} {step['before'] or 'absent'} -> {step['after'] or 'absent'}"


def counts(steps: Sequence[Mapping[str, Any]], download_bytes: int = 0) -> list[str]:
    if not steps:
        return []
    new = [step for step in steps if not step["before"]]
    removed = sorted(step["name"] for step in steps if not step["after"])
    size = f"; {math.ceil(download_bytes / 2**20):,} MiB to download" if download_bytes else ""
    line = f"packages: {len(new)} new, {len(steps) - len(new) - len(removed)} replaced, {len(removed)} removed{size}"
    return [line, f"removed: {', '.join(removed)}"] if removed else [line]
