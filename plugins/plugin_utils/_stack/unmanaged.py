"""Components that are left to someone else: whether they are there, and what to tell the operator about them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from datetime import date
from typing import Any

from ...module_utils._core.findings import Finding, finding, is_bad, is_raised
from ...module_utils._node.node import Node
from ...module_utils._platform import versions
from .._catalog import names
from .._catalog.components import COMPONENTS
from .._core.refusal import refusal
from .._core.values import NONE, Settings, cuda_minor
from . import installed, rules
from .choice import Stack

CHECK = "unmanaged"
#: The checks whose usual remedy is to have site.yml change the component.
_CHECKS = {
    "nvidia_driver": (
        *("driver.installed", "driver.loaded", "driver.next_boot", "gpu.smi", "service", "fabric.version"),
        *("stack.driver", "stack.kernel_modules"),
    ),
    "cuda": ("cuda.version", "stack.cuda"),
    "cudnn": ("cudnn.version", "stack.cudnn"),
    "nccl": ("nccl.version", "stack.nccl"),
    "container_toolkit": ("container.runtime", "container.cdi", "stack.security"),
}
#: The rules that check a component against the others.
_MISMATCHES = {
    **dict.fromkeys(("nvidia_driver", "cuda"), ("stack.cuda", "stack.cudnn", "stack.nccl")),
    "cudnn": ("stack.cudnn",),
    "nccl": ("stack.nccl",),
}
#: Settings that would change the component, and so do nothing while it is left alone. None is on by default.
_INEFFECTIVE_SETTINGS = {
    "nvidia_driver": ("nvidia_driver_module_options",),
    "cuda": ("cuda_build_tools",),
    "container_toolkit": ("container_toolkit_runtimes", "container_toolkit_set_as_default"),
    "dcgm": ("dcgm_exporter",),
}


def how_to_manage(component: str, stack: Stack) -> str:
    if component in stack.left_to_dgx_os:
        return "set gpufleet_manage_dgx_os: true"
    return f"take {component} out of gpufleet_unmanaged"


def _listed(stack: Stack) -> list[str]:
    """The components in gpufleet_unmanaged."""
    return [name for name in stack.unmanaged if name not in stack.left_to_dgx_os]


def contradictions(stack: Stack, settings: Settings, node: Node) -> Iterator[Finding]:
    if not (stack.manages_driver or stack.driver or stack.builds_for):
        remedy = f"Install it, or {how_to_manage('nvidia_driver', stack)} to have it installed and pinned."
        check = "dgx_os" if "nvidia_driver" in stack.left_to_dgx_os else CHECK
        yield finding(check, "fail", "driver", "a driver that someone else has installed", "none is installed", remedy)
    for component in ("nvidia_driver", "container_toolkit"):
        name = COMPONENTS[component].setting
        if component in stack.left_to_dgx_os and settings[name] not in (None, NONE):
            remedy = "Set gpufleet_manage_dgx_os: true to have it installed and pinned."
            yield finding("dgx_os", "warn", name, settings[name], "not applied: DGX OS's own is left alone", remedy)
    for component in _listed(stack):
        found, remedy = (
            f"not applied: {COMPONENTS[component].title} is left alone",
            f"Unset it, or {how_to_manage(component, stack)}.",
        )
        for name in _ineffective_settings(component, settings, node):
            yield finding("settings", "warn", name, "", found, remedy)
        for name in _files_asked_for(component, settings):
            yield refusal(name, "", found, remedy)


def _ineffective_settings(component: str, settings: Settings, node: Node) -> list[str]:
    ineffective = [name for name in _INEFFECTIVE_SETTINGS.get(component, ()) if settings[name]]
    if component == "container_toolkit" and settings["container_toolkit_install_docker"] and not node.has_docker:
        ineffective.append("container_toolkit_install_docker")
    return ineffective


def _files_asked_for(component: str, settings: Settings) -> list[str]:
    if component == "cuda":
        changes = any("url" in item or item["state"] == "absent" for item in settings["cuda_versions"] or ())
        return ["cuda_versions"] if changes else []
    files = {"nvidia_driver": ("nvidia_driver_runfile", "nvidia_driver_replace_runfile"), "cudnn": ("cudnn_archive",)}
    return [name for name in files.get(component, ()) if settings[name]]


def is_claimed(component: str, settings: Settings) -> bool:
    """Whether the site has asked for a runfile or an archive of it, which only a managed component can get."""
    return bool(_files_asked_for(component, settings))


def verify(stack: Stack, settings: Settings, node: Node) -> Iterator[Finding]:
    """Each must be installed, and at the version that the inventory states, if it states one.

    The RDMA stack has checks of its own, and DGX OS is meant to follow its own updates.
    """
    for component in (name for name in _listed(stack) if name != "rdma"):
        stated, found = _stated(component, settings), _found(component, node)
        if stated == [] and not found:
            continue
        is_there = (
            bool(found) and stated != [] and all(any(_is(one, wanted) for one in found) for wanted in stated or ())
        )
        default = settings["cuda_default_version"] if component == "cuda" else None
        if default and found and cuda_minor(default) != cuda_minor(found[0]):
            is_there, stated = False, [f"{default} as the default"]
        setting = COMPONENTS[component].setting
        remedy = f"Have its owner fix it, correct {setting}, or {how_to_manage(component, stack)}."
        expected = ", ".join(stated or ()) or ("any version" if stated is None else NONE)
        shown = ", ".join(found) or "it is not installed"
        yield finding(CHECK, "pass" if is_there else "fail", component, expected, shown, remedy)
        yield from _gaps(component, node)


def _gaps(component: str, node: Node) -> Iterator[Finding]:
    packages, remedy = installed.packages(component, node), "Have its owner install it again."
    if name := min(packages.keys() & node.unmet_dependencies, default=None):
        found = f"{name} needs {node.unmet_dependencies[name]}, which is gone or has another version"
        yield finding(CHECK, "fail", f"packages of {component}", "all of them", found, remedy)
    if component == "container_toolkit" and packages and names.CONTAINER_TOOLKIT[0] not in packages:
        found = f"{names.CONTAINER_TOOLKIT[0]} is not installed, so containers get GPUs only through CDI"
        yield finding(CHECK, "warn", f"packages of {component}", "all of them", found, remedy)


def mismatches(stack: Stack, node: Node, today: date) -> list[Finding]:
    """For a run without preflight. It checks what is installed, since such a node need not have the default stack."""
    cudnn, nccl = (installed.version(name, node) for name in ("cudnn", "nccl"))
    found = rules.Versions(
        driver=installed.driver(node),
        cuda=tuple(installed.toolkits(node)),
        cudnn=None if cudnn == installed.UNKNOWN else cudnn,
        nccl=None if nccl == installed.UNKNOWN else nccl,
    )
    concerned = {check for name in _listed(stack) for check in _MISMATCHES.get(name, ())}
    failed = (item for item in rules.check(found, today) if is_bad(item) and item["check"] in concerned)
    return with_true_remedies(failed, stack)


def with_a_way_to_the_gpus(findings: Sequence[Finding], stack: Stack) -> list[Finding]:
    """The owner of the container toolkit chooses between a runtime, the hook and CDI, but one of them must be there."""
    ways = {item["check"] for item in findings if item["status"] == "pass"} & {"container.runtime", "container.cdi"}
    if ways or "container_toolkit" not in _listed(stack):
        return list(findings)
    return [
        {**item, "status": "fail"} if (item["check"], item["status"]) == ("container.runtime", "warn") else item
        for item in findings
    ]


def _stated(component: str, settings: Settings) -> list[str] | None:
    """None where nothing is stated, and empty where the site wants none."""
    value: Any = settings[COMPONENTS[component].setting]
    if component == "cuda" and value is not None:
        return [item["version"] for item in value]
    return None if value is None else [] if value == NONE else [value]


def _found(component: str, node: Node) -> list[str]:
    if component == "cuda":
        return installed.toolkits(node)
    return list(filter(None, [installed.version(component, node)]))


def _is(found: str, wanted: str) -> bool:
    """What no package owns shows only the start of its version, and the driver's libraries show no revision."""
    is_bare = not versions.split(found)[2]
    return versions.matches(found, wanted) or (is_bare and versions.matches(versions.upstream(wanted), found))


def with_true_remedies(findings: Iterable[Finding], stack: Stack) -> list[Finding]:
    """No run or setting of ours changes a component that is left alone, so no remedy may say that one does."""
    owners = {check: component for component in stack.unmanaged for check in _CHECKS.get(component, ())}
    return [
        _with_owners_remedy(item, owners[item["check"]], stack) if item["check"] in owners else item
        for item in findings
    ]


def _with_owners_remedy(item: Finding, component: str, stack: Stack) -> Finding:
    # The rules for a stack have no other remedy than a setting.
    needs_this_collection = "next_run" in item or item["check"].startswith("stack.")
    if not (is_raised(item) and needs_this_collection):
        return item
    title, changed = COMPONENTS[component].title, item.copy()
    remedy = f"This collection leaves {title} alone: have its owner change it, or {how_to_manage(component, stack)}."
    changed["remedy"] = f"Do not reboot. {remedy}" if item["check"] == "driver.next_boot" else remedy
    changed.pop("next_run", None)
    return changed
