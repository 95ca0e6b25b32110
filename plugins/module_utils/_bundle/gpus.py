"""The second half of a bundle: all that asks the driver. Once one nvidia-smi has hung, no other is started."""

from __future__ import annotations

import functools
import time
from dataclasses import asdict, replace
from typing import Any, Collection, Sequence

from .._core import runner
from .._health import examination
from .._health.model import HealthResult, Settings
from .._probes import driver, pci
from .._watch import view
from . import bug_report, stuck
from .parts import Collector

TIMEOUT_S = 480
CHECKS = "the passive checks"
_MOST_SMI_S = 60
#: Beyond the time that nvidia-smi may take.
_CHECKS_S = 120
_CALLS = {
    "nvidia-smi/query.txt": ("-q",),
    "nvidia-smi/table.txt": (),
    "nvidia-smi/topology.txt": ("topo", "-m"),
    "nvidia-smi/nvlink.txt": ("nvlink", "-s"),
}
_IDENTITY = ("name", "uuid", "serial")


def collect(bundle: Collector, settings: Settings) -> dict[str, Any]:
    """Adds the parts, and returns the `findings` and the `facts` of the checks."""
    has_driver = bool(bundle.ask("the loaded driver", driver.loaded))
    earlier = bundle.ask("the list of processes", stuck.nvidia_smi)
    smi_s = min(settings.smi_timeout_s, _MOST_SMI_S)
    # With no time for it, the checks start no nvidia-smi.
    settings = replace(settings, smi_timeout_s=0 if earlier else smi_s, fabric_timeout_s=0, port_timeout_s=0)
    health = bundle.ask(CHECKS, functools.partial(_examine, settings), smi_s + _CHECKS_S)
    obstacle = f"{earlier} was stuck already" if earlier else _obstacle(health, has_driver)
    for name, arguments in _CALLS.items():
        if obstacle:
            bundle.leave_out(name, " ".join(("nvidia-smi", *arguments)), obstacle)
        elif bundle.command(name, "nvidia-smi", *arguments, timeout_s=smi_s) == "no_answer":
            obstacle = "nvidia-smi had hung"
    result = asdict(health or HealthResult())
    if not obstacle:
        listed = {gpu["pci_address"] for gpu in result["facts"].get("gpus", ()) if gpu["uuid"]}
        answer = bundle.ask("the GPUs, one by one", functools.partial(_ask_each, listed, smi_s), smi_s + 5)
        result["facts"]["single_gpus"], has_hung = answer or ([], True)
        obstacle = "nvidia-smi had hung" if has_hung else ""
    bug_report.add(bundle, obstacle, has_driver)
    return result


def _examine(settings: Settings) -> HealthResult:
    health = examination.examine(settings)
    view.add_to(health, settings)
    return health


def _obstacle(health: HealthResult | None, has_driver: bool) -> str:
    """Why nvidia-smi must not be run, if there is a reason."""
    if not has_driver:
        return "no driver is loaded, and nvidia-smi would load it"
    if health is None:
        return "the checks did not finish, so nvidia-smi may have hung"
    has_hung = any((item["check"], item.get("kind")) == ("gpu.smi", "timeout") for item in health.findings)
    return "nvidia-smi had hung" if has_hung or stuck.nvidia_smi() else ""


def _ask_each(listed: Collection[str | None], timeout_s: float) -> tuple[Sequence[dict[str, str]], bool]:
    """The GPUs that the checks have not listed, and whether a call hung. One lost GPU can fail a call for all."""
    deadline = time.monotonic() + timeout_s
    found: list[dict[str, str]] = []
    for address in (gpu.address for gpu in pci.probe().gpus if gpu.address not in listed):
        argv = ("nvidia-smi", "-i", address, f"--query-gpu={','.join(_IDENTITY)}", "--format=csv,noheader")
        result = runner.run(argv, deadline - time.monotonic())
        if result.timed_out:
            return found, True
        values = result.stdout.strip().split(", ")
        if result.ok and len(values) == len(_IDENTITY):
            known = {key: value for key, value in zip(_IDENTITY, values) if not value.startswith("[")}
            found.append({"pci_address": address, **known})
    return found, False
