"""What a distribution's table of package names holds. `names.of` gives a node's.

In a name, {b} is the driver's branch, {open} is -open or nothing, and {server} is -server or nothing. Only the top of
each set is named. The rest changes even within a branch, and is found by following dependencies.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class DriverNames:
    first_branch: int
    #: The package that brings the kernel modules, by flavour.
    open: tuple[str, ...]
    proprietary: tuple[str, ...]
    compute: tuple[str, ...]
    #: What a full install adds, by flavour.
    full_open: tuple[str, ...] = ()
    full_proprietary: tuple[str, ...] = ()
    #: Taken if the release has them: nvidia-smi and the persistence daemon have moved between packages.
    optional: tuple[str, ...] = ()
    #: Parts of the set whose versions are not the driver's.
    unversioned: tuple[str, ...] = ()


@dataclass(frozen=True)
class FabricNames:
    first_branch: int
    #: At the driver's version.
    fabric_manager: tuple[str, ...]
    imex: tuple[str, ...]
    #: With versions of their own.
    fabric_manager_direct: str | None = None
    imex_direct: str | None = None


@dataclass(frozen=True)
class RdmaNames:
    #: Built from rdma-core's source, and named alike in every stack.
    core: tuple[str, ...]
    #: Those of them that have the verbs library, and its tools.
    verbs: str
    verbs_tools: str
    #: More of that source, taken where offered.
    libraries: tuple[str, ...]
    #: The rest of that source, which has to follow the libraries from one stack to another where it is installed.
    companions: tuple[str, ...]
    subnet_manager: tuple[str, ...]
    #: OFED's kernel half, and the same as it is packed for one kernel.
    ofed_kernel: tuple[str, ...]
    ofed_prebuilt: tuple[str, ...]
    #: What DOCA's metapackage is not known to need at one exact version.
    doca_parts: tuple[str, ...] = ()
    #: False where MLNX_OFED has only modules for one kernel, and no DKMS package.
    has_mlnx_ofed: bool = True


@dataclass(frozen=True)
class Names:
    #: These two are by source, newest era first.
    driver: Mapping[str, tuple[DriverNames, ...]]
    fabric: Mapping[str, tuple[FabricNames, ...]]
    #: A pattern for the packages that show a full driver.
    full_driver: str
    #: For these two, see `of_kernel`. None where every kernel comes with all its modules.
    headers: str
    extra_modules: str | None
    #: What DKMS calls.
    module_tools: tuple[str, ...]
    #: For C and C++, with make.
    compilers: tuple[str, ...]
    python_headers: str
    #: Each has the library, then its development files.
    cudnn_8: tuple[str, str]
    cudnn: tuple[str, str]
    nccl: tuple[str, str]
    rdma: RdmaNames
    #: The distribution's container engine, and whether that is Docker.
    engine: str
    has_docker: bool = True
    #: What the package manager needs in order to hold a version.
    for_holds: tuple[str, ...] = ()
    #: What unpacks a runfile or an archive, where a minimal installation lacks it.
    for_archives: tuple[str, ...] = ()
    #: The kind of kernel modules by package, where a package can be installed whole although its build has failed.
    flavours: Mapping[str, str] = field(default_factory=dict)


def of_kernel(template: str, release: str) -> str:
    """Enterprise Linux ends a release with its variant, as in `.aarch64+64k`, and puts that into a package's name."""
    plain, _plus, variant = release.partition("+")
    return template.format(kernel=release, plain=plain, variant=f"-{variant.replace('+', '-')}" if variant else "")
