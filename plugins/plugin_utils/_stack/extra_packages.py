"""The packages that a site adds to a component's set, in COMPONENT_extra_packages.

They become members of the set, so whatever pins, holds, locks, audits, upgrades or rolls back a set covers them too.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, TypedDict

from ...module_utils._core.errors import GpufleetError
from ...module_utils._core.findings import Finding, finding
from ...module_utils._platform import versions
from ...module_utils._platform.model import Request
from .._catalog import names
from .._catalog.components import COMPONENTS
from .._core import values
from .._core.refusal import refusal
from .._core.values import Settings
from . import unmanaged
from .choice import Stack
from .set_parts import PackageSet, at


class Extra(TypedDict):
    name: str
    #: Empty where the site names none.
    version: str
    state: str


#: Names that no set may take, and why.
_REFUSED = {
    names.FIRMWARE_UPDATER: "installing it flashes the adapters",
    names.KERNEL_PACKAGE: "kernels follow package_holds_kernel and the kernel upgrade",
    names.CUDA_WITH_DRIVER: "it brings a driver of its own choice",
    names.CUDA_TOOLKIT_ALIAS: "toolkits are listed in cuda_versions",
}
#: The sets whose packages all have the set's version. CUDA's and an RDMA stack's have numbers of their own.
_OF_ONE_VERSION = ("nvidia_driver", "cudnn", "nccl", "container_toolkit", "dcgm")
#: The sets that come from NVIDIA's repository, and are installed after CUDA's.
_AFTER_CUDA = ("cudnn", "nccl", "container_toolkit", "dcgm")


def read(value: Any) -> list[Extra]:
    extras: dict[str, Extra] = {}
    for extra in map(_entry, values.items(value)):
        if extras.setdefault(extra["name"], extra) != extra:
            raise ValueError(f"one entry for {extra['name']}")
    return list(extras.values())


def _entry(item: Any) -> Extra:
    if isinstance(item, str):
        item = dict(zip(("name", "version"), item.split("=", 1), strict=False))
    if not isinstance(item, Mapping) or "name" not in item or set(item) - {"name", "version", "state"}:
        raise ValueError('packages as "NAME", as "NAME=VERSION", or as mappings with a name, a version and a state')
    name, version, state = item["name"], item.get("version"), item.get("state") or "present"
    if state not in ("present", "absent"):
        raise ValueError(f"for {name}, a state of present or absent")
    if not isinstance(name, str) or not isinstance(version, str | None):
        raise ValueError("names and versions in quotes, since YAML reads 1.10 as 1.1, 010 as 8 and no as false")
    extra = Extra(name=name.strip(), version=(version or "").strip(), state=state)
    # What the node would refuse halfway through a run.
    Request.from_params({"name": "extra", "packages": at(extra["version"], [extra["name"]])})
    for pattern, reason in _REFUSED.items():
        if re.fullmatch(pattern, extra["name"]):
            raise GpufleetError(f"{extra['name']} cannot be added to a set: {reason}", "Remove it from the list.")
    return extra


def add(sets: Mapping[str, PackageSet], stack: Stack, settings: Settings, is_gpu_node: bool) -> list[Finding]:
    """Writes the packages into the sets, and returns a finding for each that cannot join its set."""
    findings: list[Finding] = []
    owners = {item["name"]: name for name, package_set in sets.items() for item in package_set["packages"]}
    for component in COMPONENTS:
        setting = f"{component}_extra_packages"
        if component not in sets:
            # A host that only serves the GPU nodes is not meant to have the stack.
            findings += _not_applied(setting, settings[setting], component, stack) if is_gpu_node else []
            continue
        present = [extra for extra in settings[setting] if extra["state"] == "present"]
        if present and not _installs_packages(component, sets[component], stack):
            findings += _not_applied(setting, present, component, stack)
            present = []
        absent = [extra for extra in settings[setting] if extra["state"] == "absent"]
        for extra in (*present, *absent):
            owner = owners.setdefault(extra["name"], _family_of(extra["name"]) or component)
            if owner != component:
                found = f"{extra['name']} belongs to the set {owner}, and two sets cannot pin one package"
                findings.append(refusal(setting, "", found, "Remove it from this list."))
            elif problem := _add(extra, component, sets[component], stack):
                findings.append(refusal(setting, "", problem, "Remove it from this list."))
        if present and component == "cuda":
            # This set pins all that it needs from NVIDIA, so it would take a library before that library's own set.
            later = [pattern for name in _AFTER_CUDA if name in sets for pattern in COMPONENTS[name].family]
            sets[component]["rules"]["forbidden"] += later
    return findings


def _installs_packages(component: str, package_set: PackageSet, stack: Stack) -> bool:
    """A runfile's driver has a set too, for its build tools and Fabric Manager. CUDA's may only remove toolkits."""
    return bool(package_set["packages"]) and not (component == "nvidia_driver" and "driver" in stack.unpackaged)


def _not_applied(setting: str, extras: list[Extra], component: str, stack: Stack) -> Iterator[Finding]:
    """Only a warning, since a group's list may also reach nodes that lack the component."""
    if not extras:
        return
    title, listed = COMPONENTS[component].title, ", ".join(extra["name"] for extra in extras)
    if stack.manages(component):
        reason, remedy = f"{title} is not installed from packages on this node", "Unset it for this node."
    else:
        reason, remedy = f"{title} is left alone", f"Unset it, or {unmanaged.how_to_manage(component, stack)}."
    yield finding("settings", "warn", setting, "", f"not applied to {listed}: {reason}", remedy)


def _is_in(name: str, patterns: Iterable[str]) -> bool:
    return any(re.fullmatch(pattern, name) for pattern in patterns)


def _family_of(name: str) -> str | None:
    """The component that a package is part of. CUDA's patterns are the widest, so they are tried last."""
    if _is_in(name, names.DRIVER_COMPANIONS):
        return "nvidia_driver"
    ordered = sorted(COMPONENTS, key=lambda component: component == "cuda")
    return next((component for component in ordered if _is_in(name, COMPONENTS[component].family)), None)


def _add(extra: Extra, component: str, package_set: PackageSet, stack: Stack) -> str | None:
    """Returns why the entry contradicts the set, if it does."""
    name, rules = extra["name"], package_set["rules"]
    member = next((item for item in package_set["packages"] if item["name"] == name), None)
    if extra["state"] == "absent":
        if member or name in rules.get("requires", ()):
            return f"{name} cannot be absent, because {COMPONENTS[component].title} needs it"
        rules["absent"] = [*rules.get("absent", ()), name]
    elif name in rules.get("absent", ()):
        return f"{name} conflicts with the packages that were chosen for {COMPONENTS[component].title}"
    elif member and member["version"] and extra["version"]:
        return f"{name} is in the set already, at the version of {COMPONENTS[component].title}"
    elif member:
        member["version"] = member["version"] or extra["version"]
    else:
        (added,) = at(extra["version"] or _implied_version(name, component, package_set, stack), [name])
        # Two origins' builds of one component do not mix. Any other package may be the distribution's or the site's.
        package_set["packages"].append({**added, "any_origin": _family_of(name) is None})
    return None


def has_version_of_set(name: str, component: str) -> bool:
    return component in _OF_ONE_VERSION and _family_of(name) == component


def _implied_version(name: str, component: str, package_set: PackageSet, stack: Stack) -> str:
    """A part of the component has the set's release, and so moves with it. Any other package takes one that fits."""
    if not has_version_of_set(name, component):
        return ""
    version: str = package_set["packages"][0]["version"]
    if _is_in(name, names.DRIVER_COMPANIONS):
        # NVIDIA gives nvidia-settings and its like revisions of their own, and the distributions other releases too.
        return versions.upstream(version) if stack.source == "nvidia" else ""
    return version
