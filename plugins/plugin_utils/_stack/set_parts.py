"""What the package sets are made of: their shape, and what kernel modules need on a node."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import Any

from ...module_utils._node.node import Node
from ...module_utils._probes.kernels import Kernel
from .._catalog import names, platforms
from .._catalog.naming import of_kernel
from .._core.values import Settings

#: The arguments of `pinned_packages`.
PackageSet = dict[str, Any]


def named(sets: dict[str, PackageSet]) -> dict[str, PackageSet]:
    return {name: {"name": name, **item} for name, item in sets.items()}


def package_set(packages: list[dict[str, str]], **rules: Any) -> PackageSet:
    return {"packages": packages, "rules": {key: value for key, value in rules.items() if value is not None}}


def at(version: str, packages: Iterable[str], prefer: str = "") -> list[dict[str, str]]:
    """The packages at one version. With an empty one, each takes whichever fits the rest of its set."""
    return [{"name": name, "version": version, "prefer": prefer} for name in packages]


def own_version(name: str, asked: str | None, usual: str) -> dict[str, str]:
    """A package whose version is not its set's: the one asked for, or else the usual one if that is offered."""
    return {"name": name, "version": asked or "", "prefer": usual}


def own_origin(settings: Settings, node: Node) -> str:
    return _origin(settings["repositories_distribution_origin"], platforms.ORIGINS.get(node.os.id, ""), node)


def cuda_origin(settings: Settings, node: Node) -> str:
    return _origin(settings["repositories_cuda_origin"], platforms.CUDA_ORIGIN, node)


def _origin(setting: str | None, usual: str, node: Node) -> str:
    """The settings describe an apt mirror's Release files, and so not the RPM repositories of a mixed inventory."""
    return setting if setting and node.os.id not in platforms.EL_IDS else usual


def kernels_in_use(node: Node) -> list[Kernel]:
    return [node.kernels[release] for release in dict.fromkeys((node.running_kernel, node.boot_candidates[0]))]


def for_building(node: Node, always: Iterable[str] = ()) -> dict[str, list[str]]:
    """The rules of a set that DKMS builds. A kernel that has its driver needs no compiler until the set changes."""
    kernels, system = kernels_in_use(node), names.of(node.os.id)
    headers = [of_kernel(system.headers, kernel.release) for kernel in kernels if not kernel.has_headers]
    unbuilt = [kernel for kernel in kernels if not kernel.nvidia_module]
    tools = [*system.module_tools, *(kernel.compiler for kernel in unbuilt if kernel.compiler)] if unbuilt else []
    compilers = [*(kernel.compiler for kernel in kernels if kernel.compiler), *node.kernel_compilers]
    return {
        "requires": list(dict.fromkeys([*always, *headers, *tools])),
        "recommends": list(dict.fromkeys([*system.module_tools, *compilers])),
    }


def for_modules(node: Node, modules: Iterable[str]) -> list[str]:
    """The packages that hold the kernel's own modules. Those that are installed are named too, for the lock file."""
    needed, template = set(modules), names.of(node.os.id).extra_modules
    if not (needed and template):
        return []
    extras = {of_kernel(template, kernel.release): kernel for kernel in kernels_in_use(node)}
    return [name for name, kernel in extras.items() if name in node.packages or needed.intersection(kernel.lacks)]


def add_tools(sets: Collection[PackageSet], node: Node, has_archives: bool) -> None:
    """Any set may be the first or the only one that a node gets, so each brings what holds and archives need."""
    system = names.of(node.os.id)
    for tool in (*system.for_holds, *(system.for_archives if has_archives else ())):
        for rules in (item["rules"] for item in sets):
            rules["requires"] = [*rules.get("requires", ()), tool]
