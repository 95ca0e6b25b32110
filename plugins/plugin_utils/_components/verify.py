"""Verification of a node's health, and the waivers of its findings."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import date
from typing import Any

from ...module_utils._core.findings import UNREACHABLE
from ...module_utils._health.model import Settings
from .._core import values
from .._core.modes import Mode
from .model import Component, Run, Stage, Step

_REQUIRED, _OPTIONAL = ("check", "reason", "expires"), ("subject", "found")


def _waivers(value: Any) -> list[dict[str, str | None]]:
    return [_waiver(item) for item in values.items(value)]


def _waiver(item: Any) -> dict[str, str | None]:
    given = {name for name in item if item[name] not in (None, "")} if isinstance(item, Mapping) else set()
    if not set(_REQUIRED) <= given <= {*_REQUIRED, *_OPTIONAL}:
        raise ValueError("mappings with a check, a reason and an expires, and optionally a subject and a found")
    waiver = {name: values.text(item[name]) if name in given else None for name in ("check", *_OPTIONAL)}
    if waiver["check"] in (UNREACHABLE, "error", "settings", "acceptance.hold"):
        raise ValueError(f"the id of a health check, not {waiver['check']}. To skip a node, leave it out with --limit")
    try:
        expires = date.fromisoformat(str(item["expires"]).strip())
    except ValueError:
        raise ValueError("an expires such as 2027-01-31") from None
    return {**waiver, "reason": " ".join(str(item["reason"]).split()), "expires": expires.isoformat()}


_CONVERTERS: values.Converters = {
    **values.of_fields(Settings, "verify"),
    "verify_waivers": _waivers,
    "verify_max_temperature": values.between(20, 120, "degrees Celsius,"),
    "verify_min_host_copy": values.number,
}


def _is_verified(run: Run) -> bool:
    return bool(run.plan["is_gpu_node"] or run.plan.get("is_client") or run.mode is Mode.VERIFY)


def _runs_kernels(run: Run) -> bool:
    is_required = run.mode.is_drained or run.mode is Mode.RESUME
    is_wanted = is_required or (run.mode is not Mode.AUDIT and run.setting("verify_active"))
    return bool(is_wanted and run.outcome("verify_health").get("can_run_cuda"))


COMPONENT = Component(
    "verify",
    roles=("verify",),
    is_harmless=True,
    converters=_CONVERTERS,
    modules={"gpu_health": "verify"},
    steps=(
        Step("verify_health", Stage.VERIFY, _is_verified, must_answer=True),
        Step("verify_cuda", Stage.VERIFY, _runs_kernels, must_answer=True),
    ),
)
