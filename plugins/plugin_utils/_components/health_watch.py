"""The node's watch over its own health, and the return from its quarantine."""

from __future__ import annotations

from typing import Any

from ...module_utils._core.findings import finding
from .._core import values
from .._core.values import Settings
from .model import STACK, Component, Context, Part, Stage, Step

_NAME = "health_watch"


def plan(context: Context) -> Part:
    """The arguments are empty where there is nothing to install, and nothing to remove."""
    settings = context.settings
    is_enabled = settings["health_watch_enabled"] and context.is_gpu_node
    if is_enabled or context.node.has_health_watch:
        return Part({"is_enabled": is_enabled})
    if context.is_gpu_node and (context.role == _NAME or settings["health_watch_action"] == "drain"):
        found, remedy = "it is false, so no node watches itself", "Set health_watch_enabled: true in the inventory."
        return Part(findings=[finding("settings", "warn", "health_watch_enabled", "", found, remedy)])
    return Part()


def scheduler_access(settings: Settings) -> dict[str, Any]:
    """How the node reaches its schedulers, as fields of the watch's `Config`."""
    return {
        "schedulers": settings["drain_schedulers"],
        "slurm_node": settings["drain_slurm_node"],
        "kubernetes_node": settings["drain_kubernetes_node"],
        "kubeconfig": settings["health_watch_kubeconfig"],
        "drain_kubeconfig": settings["drain_kubeconfig"],
    }


def own_settings(settings: Settings) -> dict[str, Any]:
    """The other fields of `Config`, but for what is expected of the node."""
    return {
        "waivers": settings["verify_waivers"] or [],
        "ignored_checks": ["pcie.acs"] if settings["tuning_acs"] == "ignore" else [],
        "action": settings["health_watch_action"],
        "breaker_percent": settings["health_watch_breaker_percent"],
        "textfile_dir": settings["health_watch_textfile_dir"],
    }


COMPONENT = Component(
    _NAME,
    roles=(_NAME,),
    converters={
        "health_watch_breaker_percent": values.between(1, 100),
        "health_watch_kubeconfig": values.absolute_path,
        "health_watch_textfile_dir": values.absolute_path,
    },
    plan=plan,
    steps=(Step(_NAME), Step("health_watch_query", Stage.OTHER), Step("health_watch_release", Stage.OTHER)),
    # What verification expects of a node follows from all of these.
    needs=(*STACK, "verify", "drain", "fabric", "gpu", "nfs", "tuning"),
    is_for_gpu_nodes=True,
    optional_roles={_NAME: lambda plan: plan[_NAME]},
)
