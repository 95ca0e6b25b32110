"""The subnet manager."""

from __future__ import annotations

import re
from typing import Any

from ...module_utils._core.credentials import HIDDEN
from ...module_utils._core.findings import finding
from ...module_utils._opensm.config import KEY, RESERVED, UPSTREAM_ENGINES
from ...module_utils._opensm.model import Request
from .._core import values
from .._stack.set_parts import for_modules
from .model import Component, Context, Gate, Part, Run, Step

HIGHEST_PRIORITY = 15
#: The engines that only NVIDIA's build has.
_NVIDIA_ENGINE = re.compile(r"ar_[a-z_]+|dfp2?|pqft|chain|kdor-g?hc|auto")


priority = values.between(0, HIGHEST_PRIORITY)


def _ports(value: Any) -> list[str]:
    # YAML reads a GUID without quotes as a number.
    names = [f"{item:#018x}" if isinstance(item, int) and item >= 2**32 else item for item in values.items(value)]
    if [str(name).lower() for name in names] == ["auto"]:
        return []
    if not all(isinstance(name, str) and re.fullmatch(r"(?![0-9]{1,9}$)\w[\w.:/-]*", name) for name in names):
        raise ValueError("ports such as mlx5_0, mlx5_0:1 or a port's GUID")
    return list(dict.fromkeys(names))


def _engines(value: Any) -> list[str]:
    known = {name.lower(): name for name in UPSTREAM_ENGINES}
    names = [word.lower() for word in values.words(value)]
    if not all(name in known or _NVIDIA_ENGINE.fullmatch(name) for name in names):
        raise ValueError(f"one or more of {', '.join(UPSTREAM_ENGINES)}, or of NVIDIA's, such as ar_updn")
    return [known.get(name, name) for name in names]


def options_with_keys(value: Any) -> dict[str, str]:
    options = {}
    for name, item in values.mapping(value).items():
        if name in RESERVED:
            raise ValueError(
                f"no {name}, which the role sets; see opensm_ports, opensm_priority, opensm_routing_engine"
            )
        # OpenSM takes every word but TRUE for false, and cuts a line at # and at 1022 characters.
        text = str(item).upper() if str(item).lower() in ("true", "false") else values.text(item)
        if not re.fullmatch(r"[a-z][a-z0-9_]{0,80}", name) or item is None or not re.fullmatch(r"[^#]{1,900}", text):
            raise ValueError(f"options of opensm.conf with one value each and no #, which {name!r} is not")
        if KEY.fullmatch(name) and not re.fullmatch(r"0[xX][0-9A-Fa-f]{1,16}|[0-9]{1,20}", text):
            raise ValueError(f"a number of 64 bits for {name}")
        options[name] = text
    return options


def _options(value: Any) -> dict[str, str]:
    return {name: HIDDEN if KEY.fullmatch(name) else text for name, text in options_with_keys(value).items()}


_CONVERTERS: values.Converters = {
    **values.of_fields(Request, "opensm"),
    "opensm_ports": _ports,
    "opensm_priority": priority,
    "opensm_routing_engine": _engines,
    "opensm_options": _options,
}


GROUP = "subnet_managers"
_PACKAGES = ("opensm", "infiniband-diags")


def default_priority(rank: int) -> int:
    """Above 0, which is the default of a switch's manager and of an OpenSM that someone starts by accident."""
    return max(HIGHEST_PRIORITY - rank, 1)


def plan(context: Context) -> Part:
    settings, rank = context.settings, context.manager_rank
    if rank is None or settings["opensm_state"] == "absent":
        found, remedy = f"this host is not in {GROUP}", "Add it to that group if it is to run a manager."
        is_misapplied = rank is None and context.role == "opensm"
        findings = [finding("settings", "warn", "opensm", "", found, remedy)] if is_misapplied else []
        return Part({"state": "absent" if context.node.has_subnet_manager else None}, findings=findings)
    chosen = settings["opensm_priority"]
    sets = context.tools("opensm", [*_PACKAGES, *for_modules(context.node, ["ib_umad"])])
    arguments = {
        "packages": sets.get("opensm"),
        "state": "present",
        "priority": default_priority(rank) if chosen is None else chosen,
        "is_first": rank == 0,
        "rails": len(context.node.gpus) or None,
    }
    # A host with no adapter never gets the packages, and preflight would ask the repositories for them on every run.
    return Part(arguments, sets if context.node.rdma_adapters else {})


def _runs_a_manager(run: Run) -> bool:
    return run.plan["opensm"]["state"] == "present" and not run.outcome("opensm_packages").get("pending")


COMPONENT = Component(
    "opensm",
    roles=("opensm",),
    converters=_CONVERTERS,
    modules={"opensm_manager": "opensm"},
    plan=plan,
    steps=(
        Step("opensm_guard"),
        Step("opensm_packages", cures=("rdma.manager",), cures_other_nodes=True),
        Step(
            "opensm_manager", is_due=_runs_a_manager, cures=("rdma.manager",), cures_other_nodes=True, gates=Gate.BOTH
        ),
        Step("opensm_retirement", is_due=lambda run: run.plan["opensm"]["state"] == "absent"),
    ),
    optional_roles={"opensm": lambda plan: plan["opensm"]["state"]},
)
