"""The load tests of a run's nodes, read from what its tasks have registered."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ...module_utils._core.findings import UNTESTED, Finding, finding, is_bad
from ...module_utils._stress.model import RUN
from .._components import acceptance
from .._core.modes import Mode
from .._run.run_state import RunState
from .figures import Node, Test

#: Those that have findings of the GPUs under load.
STEPS = ("acceptance_stress", "acceptance_retest", "acceptance_findings")


def node(host: str, run: RunState) -> Node:
    test, facts = acceptance.test_of(run), run.outcome("verify_health").get("facts", {})
    is_retested = host in run.outcome("acceptance_suspects").get("suspects", ())
    return Node(
        host=host,
        level=test["level"],
        duration_s=test["duration_s"],
        first=Test.of(run.outcome("acceptance_stress")),
        retest=Test.of(run.outcome("acceptance_retest") if is_retested else {}),
        machine=facts.get("machine"),
        pci_ids={gpu["address"]: gpu["pci_id"] for gpu in run.plan["node"]["gpus"]},
    )


def is_complete(stress: Mapping[str, Any]) -> bool:
    """Whether every part has run to its end on every GPU."""
    return any((item["check"], item["status"]) == (RUN, "pass") for item in stress.get("findings") or ())


def gaps(run: RunState) -> list[Finding]:
    """A load that was owed, and did not run to its end, is never a pass."""
    stress = run.outcome("acceptance_stress")
    findings = stress.get("findings") or ()
    if is_complete(stress) or stress.get("failed") or stress.get("unreachable") or any(map(is_bad, findings)):
        return []
    why = next((item for item in findings if item["check"] == RUN), None)
    found = f"The GPUs were not loaded: {why['found'] if why else 'nvidia-smi or CUDA does not work'}."
    # resume.yml and a gate return a node to service on this test's word.
    is_excused = run.check_mode or (run.mode is Mode.ACCEPTANCE and stress.get("state") == "skipped")
    return [
        finding(UNTESTED, "warn" if is_excused else "unknown", "not tested", "", found, why["remedy"] if why else "")
    ]


def for_the_gate(run: RunState) -> list[Finding]:
    """What the quick test has found on a node that was upgraded or maintained, if the inventory asks for that test."""
    if not acceptance.is_tested(run):
        return []
    if "findings" not in run.outcome("acceptance_findings"):
        return [finding(UNTESTED, "unknown", "not tested", "", "The GPUs were not loaded.")]
    return [item for item in run.findings() if item.get("step") in STEPS]
