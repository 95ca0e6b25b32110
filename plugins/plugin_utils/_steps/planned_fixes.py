"""In a dry run, the checks that fail only because the planned work has not been done. They are no warnings."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ...module_utils._core import plan_items
from ...module_utils._core.findings import PLANNED, Finding
from .._components import registry
from .._run.run_state import RunState

_OF_A_LOADED_DRIVER = ("driver.loaded", "gpu.smi", "service", "fabric.version", "fabric.registration", "cuda.init")
#: No step declares these, since the checks themselves only warn while the step's work is outstanding.
_OF_THE_DRIVER = {
    **dict.fromkeys(
        ("nvidia_driver_packages", "nvidia_driver_runfile", "nvidia_driver_build"),
        ("driver.installed", "driver.next_boot", *_OF_A_LOADED_DRIVER),
    ),
    "nvidia_driver_activation": _OF_A_LOADED_DRIVER,
    "reboot": _OF_A_LOADED_DRIVER,
}


def skipped(findings: Sequence[Finding], run: RunState, managers: Sequence[RunState]) -> list[Finding]:
    """`managers` are the runs of the subnet managers. A check that also waits for pending work still warns."""
    steps = [(run, name) for name in registry.STEPS]
    steps += [(other, name) for other in managers for name, step in registry.STEPS.items() if step.cures_other_nodes]
    fixed = {check for owner, name in steps if owner.would_change(name) for check in _fixes(owner, name)}
    fixed -= {check for owner, name in steps if owner.is_pending(name) for check in _fixes(owner, name)}
    restored = set(_installed_again(run))

    def is_planned(item: Finding) -> bool:
        if item["check"] == "stack.files":
            return item["status"] == "fail" and item["subject"] in restored
        if item["check"] == "driver.next_boot" and item.get("kind") == "no_initramfs":
            return run.would_change("nouveau")
        return item["status"] == "warn" and item["check"] in fixed

    return [_as_planned(item) if is_planned(item) else item for item in findings]


def _installed_again(run: RunState) -> Iterator[str]:
    """The packages, and the folders of toolkits and libraries from files."""
    for name, outcome in run.outcomes().items():
        if run.would_change(name) and not run.is_pending(name):
            yield from (item["subject"] for item in outcome.get(plan_items.KEY, ()) if item["kind"] == "replace")
    for role in ("cuda", "cudnn"):
        if run.would_change(f"{role}_files") and not run.is_pending(f"{role}_files"):
            yield from (tree["prefix"] for tree in run.plan["files"][role])


def _fixes(run: RunState, name: str) -> Iterator[str]:
    step = registry.STEPS[name]
    if name.endswith("_packages") and not run.outcome(name).get("steps"):
        # It only pins or holds what is installed, which repairs no driver and no GPU.
        yield "host.holds"
    else:
        yield from (*step.cures, *(check for checks in step.cures_if.values() for check in checks))
        yield from _OF_THE_DRIVER.get(name, ())


def _as_planned(item: Finding) -> Finding:
    result: Finding = {**item, "status": "skip", "kind": PLANNED, "remedy": ""}
    result.pop("next_run", None)
    return result
