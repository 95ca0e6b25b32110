"""The acceptance test: a burn-in of idle nodes, and its quick form for resume.yml and an upgrade's gate."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .._core import values
from .._core.modes import Mode
from .model import STACK, Component, Context, Part, Run, Stage, Step

#: Seconds of load. The other tests add about a minute.
_LEVELS = {"quick": 60, "standard": 1700, "long": 14400}


def plan(context: Context) -> Part:
    """The arguments of acceptance.yml, and those of the test of one node, which is never longer than `quick`."""
    level = context.settings["acceptance_level"]
    duration_s = context.settings["acceptance_duration"] or _LEVELS[level]
    return Part({"fleet": _test(level, duration_s), "node": _test("quick", min(duration_s, _LEVELS["quick"]))})


def _test(level: str, duration_s: int) -> dict[str, Any]:
    """A GPU is as warm as it gets within a standard test, so a retest need be no longer."""
    return {"level": level, "duration_s": duration_s, "retest_duration_s": min(duration_s, _LEVELS["standard"])}


def test_of(run: Run) -> Mapping[str, Any]:
    arguments: Mapping[str, Any] = run.plan["acceptance"]["fleet" if run.mode is Mode.ACCEPTANCE else "node"]
    return arguments


def is_held(run: Run) -> bool:
    """Whether this run of acceptance.yml has closed the node, and has found it idle after that."""
    return bool(run.outcome("acceptance_hold").get("is_held"))


def is_tested(run: Run) -> bool:
    if run.mode is Mode.ACCEPTANCE:
        return is_held(run)
    if run.mode is Mode.RESUME:
        return bool(run.setting("acceptance_before_resume") and run.outcome("health_watch_query").get("is_quarantined"))
    return bool(run.setting("acceptance_in_gate") and run.plan["is_gpu_node"] and run.plan["node"]["gpus"])


def _is_loaded(run: Run) -> bool:
    return is_tested(run) and bool(run.outcome("verify_health").get("can_run_cuda"))


def _is_playbook(run: Run) -> bool:
    return run.mode is Mode.ACCEPTANCE


def _has_verdict(run: Run) -> bool:
    return is_held(run) and bool(run.outcome("acceptance_verdict"))


COMPONENT = Component(
    "acceptance",
    roles=("acceptance",),
    converters={
        "acceptance_duration": values.between(1, 7 * 86400, "seconds,"),
        "acceptance_library_folder": values.absolute_path,
    },
    plan=plan,
    steps=(
        *(Step(f"acceptance_{name}", Stage.ACCEPTANCE, _is_playbook, must_answer=True) for name in ("survey", "hold")),
        *(
            Step(f"acceptance_{name}", Stage.OTHER)
            for name in ("baselines", "stop", "cancel", "pods", "close", "cordon", "ahead")
        ),
        *(Step(f"acceptance_{name}", Stage.OTHER) for name in ("start", "suspects", "restart", "retest", "comparison")),
        Step("acceptance_stress", Stage.ACCEPTANCE, _is_loaded, must_answer=True),
        Step("acceptance_findings", Stage.ACCEPTANCE, is_tested, must_answer=True),
        *(Step(f"acceptance_{name}", Stage.OTHER) for name in ("verdict", "kubernetes")),
        Step("acceptance_settle", Stage.ACCEPTANCE, _has_verdict, must_answer=True),
    ),
    needs=(*STACK, "verify", "drain", "fabric", "nccl_test"),
    is_for_gpu_nodes=True,
)
