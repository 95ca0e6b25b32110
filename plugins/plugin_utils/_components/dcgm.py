"""DCGM, its exporter and its diagnostic."""

from __future__ import annotations

from ...module_utils._dcgm.services import LISTEN
from ...module_utils._platform.versions import upstream
from .._catalog import releases
from .._core import values
from .._core.refusal import refusal
from .._stack import extra_packages, package_sets
from .._stack.choice import preset_of
from .model import STACK, Component, Context, Gate, Part, Stage, Step, has_tests


def plan(context: Context) -> Part:
    settings = context.settings
    is_wanted = settings["dcgm_enabled"] or settings["dcgm_exporter"]
    if not context.stack.manages("dcgm"):
        return Part()
    stopped = _turned_off(context, context.is_gpu_node and is_wanted)
    if not (context.is_gpu_node and is_wanted):
        return Part({"stopped": stopped} if stopped else {})
    version = settings["dcgm_version"] or preset_of(settings, context.node).dcgm
    exporter = settings["dcgm_exporter_version"] or releases.DCGM_EXPORTERS.get(upstream(version))
    if settings["dcgm_exporter"] and not exporter:
        return Part(
            findings=[
                refusal(
                    "dcgm_exporter_version", "a version", f"none is known for DCGM {version}", "Set it to a release."
                )
            ]
        )
    sets = package_sets.dcgm(
        version, exporter if settings["dcgm_exporter"] else None, context.stack, settings, context.node
    )
    listen = settings["dcgm_exporter_listen"] if settings["dcgm_exporter"] else None
    return Part({"exporter_listen": listen, "stopped": stopped}, sets)


def _turned_off(context: Context, is_on: bool) -> list[str]:
    """The services that an earlier run has started, and that the inventory no longer asks for."""
    stopped = []
    if context.node.features.has_dcgm_exporter and not (is_on and context.settings["dcgm_exporter"]):
        stopped.append("exporter")
    if "dcgm" in context.node.pinned_sets and not is_on:
        stopped.append("engine")
    return stopped


COMPONENT = Component(
    "dcgm",
    roles=("dcgm",),
    converters={
        "dcgm_version": values.dcgm_version,
        "dcgm_extra_packages": extra_packages.read,
        "dcgm_exporter_version": values.version,
        "dcgm_exporter_listen": values.matching(LISTEN, 'ADDRESS:PORT, or ":PORT"'),
    },
    modules={"dcgm_services": "dcgm", "dcgm_diag": "dcgm_diag"},
    plan=plan,
    steps=(
        Step("dcgm_packages", cures=("host.holds",), gates=Gate.FORWARD),
        Step("dcgm_services"),
        Step("dcgm_diag", Stage.VERIFY, has_tests),
    ),
    needs=STACK,
    is_for_gpu_nodes=True,
    optional_roles={"dcgm": lambda plan: plan["dcgm"]},
)
