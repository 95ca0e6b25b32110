"""The passive checks of a bundle. They are those of verify.yml, or as many of them as need no plan."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ...module_utils._core.findings import UNTESTED, Finding, finding
from ...module_utils._health import causes
from .._core.modes import Mode
from .._run.run_state import RunState
from .._settings import by_name, loader
from .._steps import verification
from . import halves

#: The settings that apply without a plan, by the option of `gpu_health` that each sets.
_WITHOUT_A_PLAN = {
    **by_name.pairs()["gpu_health"],
    "hardware": "gpufleet_hardware",
    "ignored_gpus": "gpufleet_ignored_gpus",
    "timeout": "verify_smi_timeout",
    "mount_timeout": "nfs_client_timeout",
}
SETTINGS = tuple(_WITHOUT_A_PLAN.values())


def options(run: RunState, typed: Mapping[str, Any]) -> dict[str, Any]:
    """As `gpu_health` takes them. Nothing is waited for."""
    settings = loader.load(typed)[0]
    given = {option: settings[name] for option, name in _WITHOUT_A_PLAN.items()}
    if run.is_client:
        given["hardware"] = None
    if run.plan.get("stack"):
        given |= verification.options(run, Mode.VERIFY)
    return given | {"fabric_timeout": 0, "port_timeout": 0, "without_gpus": run.is_client}


def findings(run: RunState, of_node: Sequence[Finding]) -> list[Finding]:
    """With what is wrong in the settings, and each under its cause. No waiver applies, since the vendor needs all."""
    found = list(of_node)
    if not of_node:
        found.append(finding(UNTESTED, "unknown", "not tested", found="The passive checks gave no answer."))
    if run.plan.get("stack"):
        found = verification.weigh(found, run, Mode.VERIFY)
    else:
        why = halves.problem(run.plan) or "see the other findings."
        text = f"The versions were not compared with the inventory: {why}"
        found += [*run.plan.get("findings", ()), finding(UNTESTED, "warn", "the stack", found=text)]
    return causes.trace(found)
