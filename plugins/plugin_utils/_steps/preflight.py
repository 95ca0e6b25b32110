"""Every reason not to change one node."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ...module_utils._core.findings import Finding, finding
from ...module_utils._health.driver import next_boot
from ...module_utils._health.driver import preflight as checks
from ...module_utils._health.driver.checks import not_passed_through
from ...module_utils._node.node import Node
from ...module_utils._platform import conventions, package_groups
from .._catalog import names, platforms
from .._catalog.presets import PRESETS
from .._guard import owners
from .._stack import first_contact, installed
from .._stack.choice import Stack


def findings(node: Node, stack: Stack | None, plan: Mapping[str, Any], offers: Mapping[str, Any]) -> list[Finding]:
    """`offers` is what `packages_info` returned. Without a stack, the node is still checked as far as possible."""
    settings = plan.get("settings", {})
    found, is_gpu_node = [*plan["findings"], *plan.get("blockers", ())], plan["is_gpu_node"]
    found += owners.blockers(node.upgrade, settings.get("upgrade_take_over", False))
    if not plan.get("swaps"):
        found += owners.unfinished(node.upgrade)
    if is_gpu_node:
        found.append(checks.gpus_present(node, settings.get("preflight_allow_no_gpu", False)))
    if is_gpu_node and (stack is None or stack.manages_driver):
        found += [not_passed_through(node), *next_boot.blocks(node, node.boot_candidates[:1])]
        # The run builds a missing initramfs itself.
        found += [
            item for item in next_boot.cannot_boot(node, node.boot_candidates[:1]) if item["kind"] != "no_initramfs"
        ]
        runfiles = plan.get("files", {}).get("driver", {})
        if not (runfiles.get("wanted") or runfiles.get("replace")):
            found.append(checks.no_runfile(node))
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
    # With these causes, the resolver's errors about the driver are only a consequence, and their remedy misleads.
    has_cause = any(item["check"] == "driver.origin" or item.get("kind") == "rescue_entry" for item in found)
    of_packages = [item for item in offers["findings"] if not (has_cause and item["subject"] == "nvidia_driver")]
    return [*found, *of_packages, *_preset(node, plan, of_packages), *room]


def _preset(node: Node, plan: Mapping[str, Any], refusals: Sequence[Finding]) -> Iterator[Finding]:
    """Only once packages are missing: a site may override all that the preset lacks, or have a mirror that has it."""
    asked, platform = plan["settings"]["gpufleet_stack"], platforms.PLATFORMS[platforms.release_of(node.os)]
    if asked in PRESETS and asked not in platform.presets and any(item["check"] == "packages" for item in refusals):
        expected, remedy = f"a preset that exists for {node.os.name}", f"Set it to {' or '.join(platform.presets)}."
        yield finding("stack.preset", "fail", "gpufleet_stack", expected, asked, remedy)


def _origins(node: Node, stack: Stack, wanted: str, offered_by: Mapping[str, Sequence[str]]) -> Iterator[Finding]:
    """Two origins' builds share names and split their files differently, so a mix stops an installation halfway."""
    foreign, built_elsewhere = {}, installed.foreign_build("nvidia_driver", node)
    for name, version in package_groups.members(node.packages, names.DRIVER_FAMILY).items():
        origins = offered_by.get(name)
        if origins and wanted not in origins:
            foreign[name] = origins[0]
        elif not origins and built_elsewhere and "nvidia_driver" not in node.pinned_sets:
            foreign[name] = "a third party"
        elif not origins and stack.source != "ubuntu" and names.is_ubuntu_build(name, version):
            foreign[name] = "Ubuntu"
    if not foreign:
        return
    first = built_elsewhere if built_elsewhere and built_elsewhere in foreign else min(foreign)
    others, source = len(foreign) - 1, foreign[first].lower()
    keep = first_contact.keep_it("nvidia_driver")
    if source in names.of(node.os.id).driver:
        keep = f"set nvidia_driver_source: {source} and its release in nvidia_driver_version, {keep}"
    held = installed.held_by_others("nvidia_driver", node)
    system = conventions.of(node.os.id)
    remove = f"{system.REMOVE_HELD_COMMAND if held else system.REMOVE_COMMAND} {' '.join(foreign)}"
    yield finding(
        "driver.origin",
        "fail",
        "mixed origins",
        f"every driver package from {wanted}",
        f"{first} {node.packages[first]} is from {foreign[first]}" + (f", as are {others} more" if others else ""),
        f"To keep that driver, {keep}. Or drain the node and run `{remove}`, which shows its plan first.",
    )
