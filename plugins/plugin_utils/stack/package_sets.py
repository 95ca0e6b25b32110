"""From a stack to the arguments of `pinned_packages`, one set for each component."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from ...module_utils import families, versions
from ...module_utils.probes.kernels import Kernel
from ...module_utils.probes.node import Node
from ..settings.loader import Settings
from ..settings.values import cuda_minor
from .catalog import gpus, names, platforms, releases
from .choice import Stack
from .rules import bundled_driver, older

PackageSet = dict[str, Any]

NAMES = ("nvidia_driver", "nvlsm", "cuda", "cudnn", "nccl", "container_toolkit", "dcgm")

_SWAP_REMEDY = (
    "Run site.yml with --tags driver_upgrade, which drains each node first. Nothing else swaps a loaded driver."
)
#: Where installed, these move from one RDMA stack to the next, and are not dropped with the old one.
_RDMA_RELATED = (*names.RDMA_LIBRARIES, *names.RDMA_COMPANIONS, *names.SUBNET_MANAGER)


def build(stack: Stack, settings: Settings, node: Node) -> dict[str, PackageSet]:
    sets = {}
    if stack.manages_base and stack.driver and (node.os.id, stack.source) in names.DRIVER:
        sets["nvidia_driver"] = (_beside_runfile if "driver" in stack.unpackaged else _driver)(
            stack, stack.driver, settings, node
        )
        if stack.nvswitch == "infiniband":
            nvlsm = _own_version(names.NVLSM, settings["nvidia_driver_nvlsm_version"], releases.NVLSM)
            sets["nvlsm"] = _set([nvlsm], origin=settings["repositories_cuda_origin"], requires=list(names.NVLSM_TOOLS))
    if stack.packaged_cuda or set(stack.cuda_absent) - set(stack.unpackaged):
        sets["cuda"] = _cuda(stack, settings, node)
    if stack.cudnn and "cudnn" not in stack.unpackaged:
        sets["cudnn"] = _cudnn(stack, stack.cudnn, settings, node)
    if stack.nccl:
        sets["nccl"] = _nccl(stack, stack.nccl, settings, node)
    if stack.container_toolkit:
        docker = [names.DOCKER] if settings["container_toolkit_install_docker"] and not node.has_docker else []
        packages = _at(stack.container_toolkit, names.CONTAINER_TOOLKIT)
        sets["container_toolkit"] = _set(packages, requires=docker, forbidden=list(names.DRIVER_FAMILY))
    return {name: {"name": name, **item} for name, item in sets.items()}


def driver_origin(stack: Stack, settings: Settings, node: Node) -> str:
    """The Origin that every driver package must come from."""
    return str(settings["repositories_cuda_origin"]) if stack.source == "nvidia" else _own_origin(settings, node)


def _own_origin(settings: Settings, node: Node) -> str:
    return str(settings["repositories_distribution_origin"] or platforms.ORIGINS.get(node.os.id, ""))


def inbox_rdma(version: str, replaces_ofed: bool, settings: Settings, node: Node) -> PackageSet:
    ofed = [names.DOCA_OFED, *names.MLNX_OFED_KERNEL, *names.MLNX_OFED_TOOLS, *names.OFED_STORAGE]
    ofed += [*names.MLNX_OFED_METAPACKAGES, names.OFED_PREBUILT]
    return {"name": "rdma"} | _set(
        _at(version, names.RDMA_CORE) + _at("", [names.PERFTEST]),
        origin=_own_origin(settings, node),
        optional=list(names.RDMA_LIBRARIES),
        forbidden=[names.FIRMWARE_UPDATER],
        **({"offered_only": True, "related": list(_RDMA_RELATED), "absent": ofed} if replaces_ofed else {}),
    )


def ofed(kind: str, version: str, url: str | None, settings: Settings, node: Node) -> PackageSet:
    """A release's folder holds one version of each package, so with its `url` the parts need no version."""
    line = version.partition("-")[0]
    if kind == "doca":
        packages = _at(line if url else version, [names.DOCA_OFED])
    else:
        packages = _at(line, names.MLNX_OFED_KERNEL) + _at("", names.MLNX_OFED_TOOLS)
    named = dict.fromkeys([*names.RDMA_CORE, names.PERFTEST, *settings["rdma_ofed_packages"]])
    packages += _at("", [name for name in named if name not in {item["name"] for item in packages}])
    return {"name": "rdma"} | _set(
        packages,
        origin=url,
        offered_only=bool(url),
        optional=list(names.RDMA_LIBRARIES),
        # Without the URL, related packages that are not installed would join too.
        related=[*_RDMA_RELATED, *names.OFED_STORAGE] if url else [],
        absent=[names.DOCA_OFED] if kind != "doca" else [],
        requires=_for_building(node),
        forbidden=[names.FIRMWARE_UPDATER],
    )


def _kernels_in_use(node: Node) -> list[Kernel]:
    return [node.kernels[release] for release in dict.fromkeys((node.running_kernel, node.boot_candidates[0]))]


def _for_building(node: Node) -> list[str]:
    kernels = _kernels_in_use(node)
    headers = [names.HEADERS.format(kernel=kernel.release) for kernel in kernels if not kernel.has_headers]
    return list(
        dict.fromkeys([*headers, *(item.compiler for item in kernels if item.compiler and not item.nvidia_module)])
    )


def _set(packages: list[dict[str, str]], **rules: Any) -> PackageSet:
    return {"packages": packages, "rules": {key: value for key, value in rules.items() if value is not None}}


def _at(version: str, packages: Iterable[str], prefer: str = "") -> list[dict[str, str]]:
    return [{"name": name, "version": version, "prefer": prefer} for name in packages]


def _own_version(name: str, asked: str | None, usual: str) -> dict[str, str]:
    return {"name": name, "version": asked or "", "prefer": usual}


def _is_loaded(stack: Stack, node: Node) -> bool:
    """Whether the loaded driver is the one that the stack asks for."""
    loaded = node.loaded_driver
    wanted = versions.upstream(stack.driver or "")
    return bool(loaded and versions.matches(loaded.version, wanted) and loaded.kernel_modules == stack.kernel_modules)


def _driver(stack: Stack, version: str, settings: Settings, node: Node) -> PackageSet:
    branch, is_open = versions.numbers(version)[0], stack.kernel_modules == "open"
    era = next(item for item in names.DRIVER[node.os.id, stack.source] if branch >= item.first_branch)
    fields = {"b": branch, "open": "-open" * is_open, "server": "-server" * stack.server_variant}

    def spelt(templates: Iterable[str], **more: str) -> list[str]:
        return [template.format(**fields, **more) for template in templates]

    modules = () if stack.signed_modules else era.open if is_open else era.proprietary
    full = () if stack.compute_only else era.full_open if is_open else era.full_proprietary
    # A bare branch must not move a node whose packages have drifted from the module that it has loaded.
    loaded = node.loaded_driver.version if node.loaded_driver else ""
    packages = _at(version, spelt((*era.compute, *modules, *full)), loaded) + _at("", era.unversioned)
    packages += [{**item, "name": spelt([item["name"]])[0]} for item in _fabric(stack, version, loaded, settings)]
    for kernel in _kernels_in_use(node) if stack.signed_modules else ():
        packages += _at("", spelt([names.SIGNED_MODULES], kernel=kernel.release))
    defer = _while_loaded(stack, node)
    if node.runfile_evidence:
        remedy = "Set nvidia_driver_replace_runfile, and run site.yml with --tags driver_upgrade."
        defer = {
            "reason": "the driver was installed by a runfile, and packages are not installed over one",
            "remedy": remedy,
        }
    # Debian lets both be installed at once, and then it is not the inventory that decides which one loads.
    other_flavour = spelt(era.proprietary if is_open else era.open)
    related = families.members(node.packages, names.DRIVER_FAMILY, names.DRIVER_COMPANIONS, names.SIGNED_MODULE_FAMILY)
    return _set(
        packages,
        origin=driver_origin(stack, settings, node),
        optional=spelt(era.optional),
        related=[name for name in related if name not in other_flavour],
        absent=other_flavour,
        requires=[] if stack.signed_modules else _for_building(node),
        defer=defer,
    )


def _while_loaded(stack: Stack, node: Node) -> dict[str, str] | None:
    loaded = node.loaded_driver
    if not loaded:
        return None
    defer = {"reason": f"driver {loaded.version} ({loaded.kernel_modules}) is loaded", "remedy": _SWAP_REMEDY}
    # A branch is not yet a release, and only the node can tell which one it will be.
    return defer | ({"unless_release": loaded.version} if _is_loaded(stack, node) else {})


def _beside_runfile(stack: Stack, version: str, settings: Settings, node: Node) -> PackageSet:
    """A runfile has no Fabric Manager. Held at the same release, that package cannot move away from it."""
    branch = versions.numbers(version)[0]
    fabric = [{**item, "name": item["name"].format(b=branch)} for item in _fabric(stack, version, "", settings)]
    return _set(
        fabric,
        origin=driver_origin(stack, settings, node),
        requires=[*names.RUNFILE_TOOLS, *_for_building(node)],
        forbidden=list(families.DRIVER_LIBRARY),
        defer=_while_loaded(stack, node) if fabric else None,
    )


def dcgm(version: str, exporter: str | None, stack: Stack, settings: Settings, node: Node) -> dict[str, PackageSet]:
    """Its tests are built for each CUDA major: that of the driver, and for a GPU that this has dropped, its last."""
    own = max(
        major for major, floor in releases.CUDA_FLOORS.items() if major == 11 or not older(stack.driver or "", floor)
    )
    last = (model.last_cuda_major for model in map(gpus.model, stack.gpus) if model and model.last_cuda_major)
    majors = sorted({own, *(min(major, own) for major in last)})

    def spelt(templates: Iterable[str]) -> list[str]:
        return list(dict.fromkeys(template.format(cuda=major) for template in templates for major in majors))

    related = list(families.members(node.packages, names.DCGM_FAMILY))
    rules = {"optional": spelt(names.DCGM_PROPRIETARY), "related": related}
    # In one set, since the exporter alone would make apt take the newest DCGM.
    packages = _at(version, spelt(names.DCGM)) + _at(exporter or "", [names.DCGM_EXPORTER] if exporter else [])
    return {"dcgm": {"name": "dcgm", **_from_nvidia(packages, stack, settings, node, **rules)}}


def _fabric(stack: Stack, version: str, loaded: str, settings: Settings) -> list[dict[str, str]]:
    eras = [item for item in names.FABRIC.get(stack.source, ()) if versions.numbers(version)[0] >= item.first_branch]
    if not eras:
        return []
    era, packages = eras[0], []
    # Without the driver's revision: Fabric Manager's own is often another.
    release = versions.upstream(version)
    if stack.nvswitch:
        packages += _at(release, era.fabric_manager, loaded)
        if era.fabric_manager_direct:
            asked = settings["nvidia_driver_fabric_manager_version"]
            packages.append(_own_version(era.fabric_manager_direct, asked, releases.FABRIC_MANAGER_DIRECT))
    if stack.imex:
        packages += _at(release, era.imex, loaded)
        if era.imex_direct:
            packages.append(_own_version(era.imex_direct, settings["nvidia_driver_imex_version"], releases.IMEX_DIRECT))
    return packages


def waits_for_driver(stack: Stack, node: Node) -> dict[str, str] | None:
    """While another driver is loaded, toolkits and libraries that are newer than it wait, and move with it."""
    if not node.loaded_driver or _is_loaded(stack, node):
        return None
    loaded = node.loaded_driver.version
    builds = [version.partition("+cuda")[2] for version in (stack.cudnn, stack.nccl) if version]
    majors = [
        str(stack.cuda_major_for(library, version))
        for library, version in ((releases.CUDNN, stack.cudnn), (releases.NCCL, stack.nccl))
        if version
    ]
    for cuda in filter(None, (*stack.cuda, *builds, *majors)):
        needs = bundled_driver(cuda) if "." in cuda else releases.CUDA_FLOORS.get(int(cuda))
        if needs is None or older(loaded, needs):
            return {
                "reason": f"the loaded driver, {loaded}, is older than CUDA {cuda}",
                "remedy": f"It moves with driver {stack.driver}, under --tags driver_upgrade.",
            }
    return None


def _from_nvidia(
    packages: list[dict[str, str]], stack: Stack, settings: Settings, node: Node, **rules: Any
) -> PackageSet:
    """A toolkit or a library: from NVIDIA's repository, and never bringing a driver."""
    origin, forbidden = settings["repositories_cuda_origin"], list(names.DRIVER_FAMILY)
    return _set(packages, origin=origin, forbidden=forbidden, defer=waits_for_driver(stack, node), **rules)


def _toolkit_name(cuda: str) -> str:
    major, minor = versions.numbers(cuda)[:2]
    return names.CUDA_TOOLKIT.format(major=major, minor=minor)


def _cuda(stack: Stack, settings: Settings, node: Node) -> PackageSet:
    packages = []
    for cuda in stack.packaged_cuda:
        toolkit = releases.TOOLKITS.get(cuda_minor(cuda))
        packages += _at(cuda, [_toolkit_name(cuda)], toolkit.release if toolkit else "")
    return _from_nvidia(
        packages,
        stack,
        settings,
        node,
        governs="origin",
        # People's builds link against a toolkit long after it has left the list, so only `state: absent` removes one.
        exclusive=False,
        absent=list(map(_toolkit_name, stack.cuda_absent)),
        requires=list(names.BUILD_TOOLS) if settings["cuda_build_tools"] else [],
    )


def _tagged(version: str, major: int) -> str:
    """One name serves every CUDA, so without a tag apt would take the build for the newest."""
    return version if "+" in version else f"{version}+cuda{major}"


def _cudnn(stack: Stack, version: str, settings: Settings, node: Node) -> PackageSet:
    major, cuda = versions.numbers(version)[0], stack.cuda_major_for(releases.CUDNN, version)
    templates, version = (
        (names.CUDNN_8, _tagged(version, cuda)) if major <= 8 else (names.CUDNN, version.partition("+")[0])
    )
    packages = [name.format(major=major, cuda=cuda) for name in templates[: 1 + settings["cudnn_development"]]]
    related = list(families.members(node.packages, names.CUDNN_FAMILY))
    return _from_nvidia(_at(version, packages), stack, settings, node, related=related)


def _nccl(stack: Stack, version: str, settings: Settings, node: Node) -> PackageSet:
    version = _tagged(version, stack.cuda_major_for(releases.NCCL, version))
    packages = _at(version, names.NCCL[: 1 + settings["nccl_development"]])
    return _from_nvidia(
        packages, stack, settings, node, related=list(families.members(node.packages, names.NCCL_FAMILY))
    )
