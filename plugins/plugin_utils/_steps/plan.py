"""Everything that the roles need to know about one node, worked out once."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from datetime import date
from typing import Any

from ...module_utils._core.errors import GpufleetError
from ...module_utils._core.findings import Finding, finding, is_bad
from ...module_utils._node.node import Node
from ...module_utils._platform import package_groups
from ...module_utils._platform.model import KERNEL_SET
from ...module_utils._platform.sources import Sources
from ...module_utils._probes.kernels import Kernel
from .._catalog import names, platforms
from .._clients.inheritance import Inheritance
from .._components import package_holds, registry
from .._components.model import Component, Context
from .._core import inventory
from .._core.node import build
from .._core.refusal import refusal
from .._core.values import Settings
from .._lock import artifacts, binding
from .._lock.document import Lock
from .._settings import by_name, deepops, loader
from .._stack import choice, extra_packages, first_contact, package_sets, rules, set_parts, sources, unmanaged


@dataclass(frozen=True)
class Place:
    """Where the inventory puts a host."""

    groups: frozenset[str] = frozenset()
    manager_rank: int | None = None
    #: What a client takes from the GPU nodes.
    inherited: Inheritance = field(default_factory=Inheritance)

    @property
    def is_client(self) -> bool:
        return inventory.is_client(self.groups)

    @property
    def is_gpu_node(self) -> bool:
        return inventory.GPU_NODES in self.groups or self.groups.isdisjoint(inventory.GROUPS)


@dataclass(frozen=True)
class Purpose:
    """How a plan differs from that of site.yml."""

    #: For an upgrade, which drains the node first: nothing waits for the loaded driver.
    swaps: bool = False
    #: The `release` and the `packages` of a kernel to move to.
    kernel: Mapping[str, Any] | None = None
    #: For the lock file: all that a bare node would get. A lock that disagrees is no blocker.
    locks: bool = False
    #: The one role that it is for. A fault in what that role does not need only warns.
    role: str | None = None
    #: With `swaps`, for maintenance: it also does the workloads that are each node's own.
    workloads: bool = False

    def leaves_out(self, component: Component) -> bool:
        return self.swaps and component.is_workload and (component.spans_nodes or not self.workloads)

    def weigh(self, component: str, findings: Iterable[Finding]) -> list[Finding]:
        """One component's findings. If the role does not need that component, only its failures, as warnings."""
        if component in registry.needed_by(self.role):
            return list(findings)
        return [{**item, "status": "warn"} for item in findings if is_bad(item)]

    def weigh_settings(self, findings: Iterable[Finding]) -> list[Finding]:
        """For findings whose subjects are settings, of any components."""
        return [each for item in findings for each in self.weigh(loader.component_of(item["subject"]), [item])]

    def treats_as_gpu_node(self, place: Place) -> bool:
        is_implied = bool(self.role and registry.BY_ROLE[self.role].is_for_gpu_nodes)
        return place.is_gpu_node or (is_implied and not place.is_client)

    def refusals(self, place: Place) -> list[Finding]:
        """Of a role for GPU nodes that a user's own play applies to a client."""
        component = registry.BY_ROLE.get(self.role or "")
        if not (place.is_client and component and component.is_for_gpu_nodes) or component.is_for_clients:
            return []
        found = f"the role {self.role} is for GPU nodes, and this host is in gpu_clients"
        return [finding("clients", "fail", "role", "", found, "Narrow the play's hosts, or add it to gpu_nodes.")]


def make(
    variables: Mapping[str, Any],
    node: Node,
    today: date,
    place: Place,
    lock: Lock | None = None,
    purpose: Purpose | None = None,
) -> dict[str, Any]:
    """The plan. Where the settings or the system allow none, `stack` is None and the findings say why."""
    settings, problems = loader.load(variables, node.os.id in platforms.EL_IDS)
    node = node.without_gpus(settings.get("gpufleet_ignored_gpus", ()))
    purpose = purpose or Purpose()
    findings = [*purpose.weigh_settings([*problems, *place.inherited.refusals]), *purpose.refusals(place)]
    planned_node = _as_planned_for(node, purpose, settings)
    resolved = _resolve(settings, [*findings, *_platform(node)], planned_node, today, place, purpose)
    # The lock describes a bare node.
    if resolved["stack"] and not purpose.locks:
        named = settings | {"nvidia_driver_version": None} if deepops.names_only_a_branch(variables) else settings
        stack = build(choice.Stack, resolved["stack"])
        # Kept apart from the findings, which stop every role. These stop site.yml, and the role of that set.
        resolved["blockers"] = first_contact.guard(resolved["sets"], stack, named, planned_node, purpose.swaps)
        # That role installs nothing, and so counts on a set of the same run.
        if purpose.role == "package_holds" or not resolved["sets"]:
            kind = "findings" if purpose.role == "package_holds" else "blockers"
            resolved[kind] += package_holds.missing_tools(resolved["package_holds"], settings, node)
    if lock is not None and resolved["stack"]:
        resolved["locked"], disagreements = binding.bind(resolved["sets"], lock, node)
        disagreements += artifacts.bind(resolved, lock.get(binding.target_name(node)), is_locking=purpose.locks)
        if not purpose.locks:
            resolved["findings"] += disagreements
    if resolved["stack"] and not purpose.locks:
        artifacts.relocate(resolved, settings)
    resolved |= {"node": asdict(node), "is_gpu_node": purpose.treats_as_gpu_node(place)}
    resolved |= {"is_client": place.is_client, "inherited": place.inherited.sources}
    return {**resolved, "roles_off": registry.roles_off(resolved)}


def _as_planned_for(node: Node, purpose: Purpose, settings: Settings) -> Node:
    """The node as the plan must see it: bare for the lock file, and with the new kernel for a kernel upgrade."""
    if purpose.locks:
        kernels = {name: replace(item, has_headers=False, nvidia_module=None) for name, item in node.kernels.items()}
        node = replace(node, kernels=kernels, has_docker=False)
    if purpose.kernel:
        release = purpose.kernel["release"]
        # Its headers are among its packages. Signed modules of a new driver exist only for a new kernel.
        kernels = {release: Kernel(release, True, None, None), **node.kernels}
        is_signed = package_groups.members(node.packages, names.SIGNED_MODULE_FAMILY) or settings.get(
            "nvidia_driver_signed_modules"
        )
        running = release if is_signed else node.running_kernel
        node = replace(node, kernels=kernels, boot_candidates=[release], running_kernel=running)
    return node


def _resolve(
    settings: Settings, findings: list[Finding], node: Node, today: date, place: Place, purpose: Purpose
) -> dict[str, Any]:
    if any(map(is_bad, findings)):
        return {"stack": None, "sets": {}, "findings": findings}
    is_gpu_node = purpose.treats_as_gpu_node(place)
    if place.is_client:
        stack = choice.for_client(settings, node, place.inherited.gpu_ids)
        # These describe the GPU nodes, even where they are set for all hosts.
        settings = settings | {"gpufleet_hardware": None, "dcgm_diag_level": 0, "preflight_allow_no_gpu": False}
    else:
        stack = choice.choose(settings, node) if is_gpu_node else choice.empty(settings, node)
    if is_gpu_node or place.is_client:
        checked = [*choice.contradictions(stack, settings, node), *unmanaged.contradictions(stack, settings, node)]
        checked += unmanaged.with_true_remedies(rules.check(stack.versions(), today), stack)
        findings += purpose.weigh("nvidia_driver", checked)
    context = Context(
        settings, node, stack, place.groups, place.manager_rank, is_gpu_node, purpose.locks, purpose.swaps, purpose.role
    )
    context = replace(context, is_client=place.is_client)
    left_out = replace(context, is_gpu_node=False, is_client=False)
    parts = {item.name: item.plan(left_out if purpose.leaves_out(item) else context) for item in registry.ALL}
    findings += [item for name, part in parts.items() for item in purpose.weigh(name, part.findings)]
    repositories = sources.build(stack, settings, node, [item for part in parts.values() for item in part.repositories])
    try:
        Sources.from_params(repositories)
    except GpufleetError as error:
        problem = refusal("repositories", "", error.problem, error.remedy)
        return {"stack": None, "sets": {}, "findings": [*findings, problem]}
    sets = {name: item for part in parts.values() for name, item in part.sets.items()}
    findings += purpose.weigh_settings(extra_packages.add(sets, stack, settings, is_gpu_node))
    if context.running_programs:
        package_sets.for_client(sets, context.running_programs)
    if purpose.kernel:
        sets[KERNEL_SET] = {"name": KERNEL_SET, "packages": [], "rules": {"requires": list(purpose.kernel["packages"])}}
    set_parts.add_tools(sets.values(), node, has_archives=bool(stack.unpackaged))
    if purpose.swaps:
        for item in sets.values():
            item["rules"].pop("defer", None)
    findings += [_left_pinned(name) for name in node.pinned_sets if name in package_sets.NAMES and name not in sets]
    return {
        "settings": settings,
        "swaps": purpose.swaps,
        "is_as_found": settings["gpufleet_adopted"] and not (node.pinned_sets or node.has_update_guard),
        "stack": asdict(stack),
        "sources": repositories,
        "sets": sets,
        **{name: part.arguments for name, part in parts.items()},
        "options": by_name.options(settings, parts),
        "downloads": [item for part in parts.values() for item in part.downloads],
        "images": [item for part in parts.values() for item in part.images],
        # This lets verification skip all such tasks at once.
        "has_tests": bool(settings["dcgm_diag_level"] or parts["nccl_test"].arguments or parts["frameworks"].arguments),
        "notes": list(choice.toolkits_without_libraries(stack)),
        "findings": findings,
    }


def _left_pinned(name: str) -> Finding:
    """A set that has left the plan stays pinned, or the next background update could move it."""
    remedy = (
        "To unpin it, fill in HOST and INVENTORY and run: "
        f"ansible HOST -i INVENTORY -b -m gpufleet.cluster.pinned_packages -a 'name={name} state=released'"
    )
    return finding(
        "holds", "warn", name, "", "The inventory no longer names it, but it is still pinned and held.", remedy
    )


def _supported_systems() -> str:
    releases = defaultdict(list)
    for os_id, version in platforms.PLATFORMS:
        releases[platforms.TITLES[os_id]].append(version)
    return "; ".join(f"{title} {', '.join(found)}" for title, found in releases.items()) + "; or DGX OS"


def _platform(node: Node) -> list[Finding]:
    system, found = node.os, []
    if not platforms.find(system):
        remedy = "Install a supported system, or take the host out of gpu_nodes."
        found.append(finding("platform", "fail", "operating system", _supported_systems(), system.name, remedy))
    elif node.unsupported_manager:
        remedy = "Install the distribution's own dnf, or take the host out of gpu_nodes."
        found.append(finding("platform", "fail", "package manager", "dnf 4", node.unsupported_manager, remedy))
    if system.architecture not in platforms.ARCHITECTURES:
        expected, remedy = " or ".join(platforms.ARCHITECTURES), "Take the host out of gpu_nodes."
        found.append(finding("platform", "fail", "architecture", expected, system.architecture, remedy))
    return found
