"""Every reason not to change one node."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ..module_utils import families
from ..module_utils.checks import preflight as checks
from ..module_utils.findings import Finding, finding
from ..module_utils.probes.node import Node
from .stack.catalog import names
from .stack.choice import Stack
from .upgrade import owners


def judge(node: Node, stack: Stack | None, plan: Mapping[str, Any], offers: Mapping[str, Any]) -> list[Finding]:
    """`offers` is what `packages_info` returned. Without a stack, the node is still judged as far as it can be."""
    settings = plan.get("settings", {})
    found, is_gpu_node = list(plan["findings"]), plan["is_gpu_node"]
    found += owners.blockers(node.upgrade, settings.get("upgrade_take_over", False))
    found += () if plan.get("swaps") else owners.unfinished(node.upgrade)
    if is_gpu_node:
        found.append(checks.gpus_present(node, settings.get("preflight_allow_no_gpu", False)))
    if is_gpu_node and (stack is None or stack.manages_base):
        found.append(checks.not_passed_through(node))
        runfiles = plan.get("files", {}).get("driver", {})
        found += [] if runfiles.get("wanted") or runfiles.get("replace") else [checks.no_runfile(node)]
    if stack is None:
        return found
    if hardware := is_gpu_node and node.gpus and settings["gpufleet_hardware"]:
        found += checks.hardware(node, hardware["gpu_count"], hardware["gpu_ids"])
    if "nvidia_driver" in plan["sets"]:
        found.append(checks.secure_boot(node, stack.signed_modules))
        found += _origins(node, stack, plan["sets"]["nvidia_driver"]["rules"]["origin"], offers.get("origins", {}))
    if offers.get("failed"):
        return [*found, finding("packages", "fail", "repositories", found=offers.get("msg", "could not be read"))]
    room = checks.disk_space(
        node, offers["installed_bytes"], offers["download_bytes"], settings["preflight_spare_disk_gib"]
    )
    return [*found, *offers["findings"], *room]


def _origins(node: Node, stack: Stack, wanted: str, offered_by: Mapping[str, Sequence[str]]) -> Iterator[Finding]:
    """Two origins' builds share names and split their files differently, so mixing them stops dpkg halfway."""
    strangers = {}
    for name, version in families.members(node.packages, names.DRIVER_FAMILY).items():
        origins = offered_by.get(name)
        if origins and wanted not in origins:
            strangers[name] = origins[0]
        elif not origins and stack.source != "ubuntu" and names.is_ubuntu_build(name, version):
            strangers[name] = "Ubuntu"
    if strangers:
        first, others = min(strangers), len(strangers) - 1
        yield finding(
            "driver.origin",
            "fail",
            "mixed origins",
            f"every driver package from {wanted}",
            f"{first} {node.packages[first]} is from {strangers[first]}"
            + (f", as are {others} more" if others else ""),
            "Set nvidia_driver_source to the origin that the node has. Or drain the node and run "
            f"`apt-get remove {' '.join(strangers)}`, which shows its plan first.",
        )
