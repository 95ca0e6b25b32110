"""Package names, by source and branch. {b} is the branch, {open} is -open or nothing, {server} is -server or nothing.

Sources: NVIDIA's Driver Installation Guide and NVIDIA/gpu-driver-container; debian/control of
canonical/nvidia-graphics-drivers; the package lists of Debian 12 and 13. Only the top of each set is named here. The
rest changes even within a branch, and is found by following dependencies.
"""

from __future__ import annotations

import re
from dataclasses import dataclass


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


_TOOLS = ("nvidia-persistenced", "nvidia-modprobe")

#: By distribution and source, newest era first.
DRIVER = {
    ("ubuntu", "nvidia"): (
        DriverNames(
            590,
            ("nvidia-dkms-open",),
            ("nvidia-dkms",),
            ("libnvidia-compute",),
            ("nvidia-open",),
            ("cuda-drivers",),
            _TOOLS,
        ),
        DriverNames(
            560,
            ("nvidia-dkms-{b}-open",),
            ("nvidia-dkms-{b}",),
            ("libnvidia-compute-{b}",),
            ("nvidia-open-{b}",),
            ("cuda-drivers-{b}",),
            (*_TOOLS, "nvidia-utils-{b}", "nvidia-compute-utils-{b}"),
        ),
        # NVIDIA names no compute-only set before 560.
        DriverNames(0, ("nvidia-kernel-open-{b}",), (), ("cuda-drivers-{b}",)),
    ),
    ("debian", "nvidia"): (
        DriverNames(
            560,
            ("nvidia-kernel-open-dkms",),
            ("nvidia-kernel-dkms",),
            ("nvidia-driver-cuda",),
            ("nvidia-open",),
            ("cuda-drivers",),
            (*_TOOLS, "nvidia-smi"),
        ),
        DriverNames(0, ("nvidia-kernel-open-dkms",), ("nvidia-kernel-dkms",), ("cuda-drivers",)),
    ),
    ("ubuntu", "ubuntu"): (
        DriverNames(
            0,
            ("nvidia-dkms-{b}{server}-open",),
            ("nvidia-dkms-{b}{server}",),
            ("libnvidia-compute-{b}{server}", "nvidia-compute-utils-{b}{server}", "nvidia-utils-{b}{server}"),
            ("nvidia-driver-{b}{server}-open",),
            ("nvidia-driver-{b}{server}",),
            # Optional, since a node with the full driver lacks it, and the archive may have dropped that release.
            ("nvidia-headless-no-dkms-{b}{server}{open}",),
        ),
    ),
    ("debian", "debian"): (
        DriverNames(
            0,
            ("nvidia-open-kernel-dkms", "nvidia-open-kernel-support"),
            ("nvidia-kernel-dkms", "nvidia-kernel-support"),
            ("libcuda1", "nvidia-smi"),
            ("nvidia-driver",),
            ("nvidia-driver",),
            optional=("libnvidia-cfg1", "libnvidia-nvvm4"),
            unversioned=_TOOLS,
        ),
    ),
}

#: Ubuntu's prebuilt modules, which stand in for the DKMS package.
SIGNED_MODULES = "linux-modules-nvidia-{b}{server}{open}-{kernel}"
HEADERS = "linux-headers-{kernel}"
KERNEL_PACKAGE = r"linux-(image|headers|modules|generic)(-.+)?"
#: Ubuntu's virtual and cloud kernels come without it.
EXTRA_MODULES = "linux-modules-extra-{kernel}"
#: NVIDIA's dkms depends on no compiler, and Canonical's dkms.conf calls /usr/bin/gcc, which no gcc-N has.
MODULE_TOOLS = ("gcc", "make")


@dataclass(frozen=True)
class FabricNames:
    first_branch: int
    #: At the driver's version.
    fabric_manager: tuple[str, ...]
    imex: tuple[str, ...]
    #: With versions of their own.
    fabric_manager_direct: str | None = None
    imex_direct: str | None = None


_SUFFIXED = FabricNames(0, ("nvidia-fabricmanager-{b}", "libnvidia-nscq-{b}"), ("nvidia-imex-{b}",))

#: By source, newest era first. Debian has neither.
FABRIC = {
    "nvidia": (
        FabricNames(
            620,
            ("libnvidia-fmdrv1", "libnvidia-nscq"),
            ("libnvidia-imex1",),
            "nvidia-fabricmanager-direct",
            "nvidia-imex-direct",
        ),
        FabricNames(580, ("nvidia-fabricmanager", "libnvidia-nscq"), ("nvidia-imex",)),
        _SUFFIXED,
    ),
    "ubuntu": (_SUFFIXED,),
}

#: For NVSwitches that are managed over InfiniBand, whether or not the site has an InfiniBand network.
NVLSM = "nvlsm"
NVLSM_TOOLS = ("infiniband-diags",)
NVLSM_MODULES = ("mlx5_ib", "ib_umad")

#: Never `cuda`, `cuda-X-Y` or `cuda-runtime-X-Y`, which bring a driver.
CUDA_TOOLKIT = "cuda-toolkit-{major}-{minor}"
CUDA_WITH_DRIVER = r"cuda(-(runtime|demo-suite))?(-[0-9]+-[0-9]+)?"
#: A toolkit under any of its names. Those without a minor follow the newest release.
CUDA_TOOLKIT_ALIAS = r"cuda-toolkit(-[0-9]+){0,2}"
CUDA_TOOLKIT_PATTERN = r"cuda-toolkit-[0-9]+-[0-9]+"
#: Either shows a toolkit that was installed part by part, as in NVIDIA's container images.
CUDA_CORE_PATTERN = r"cuda-(?:nvcc|cudart)-([0-9]+)-([0-9]+)"
#: Debian's, Ubuntu's and Lambda's own, which lies in /usr.
DISTRIBUTION_TOOLKIT = "nvidia-cuda-toolkit"
BUILD_TOOLS = ("build-essential", "cmake", "git")

#: The library, then its development files.
CUDNN_8 = ("libcudnn8", "libcudnn8-dev")
CUDNN = ("libcudnn{major}-cuda-{cuda}", "libcudnn{major}-dev-cuda-{cuda}")
NCCL = ("libnccl2", "libnccl-dev")

CONTAINER_TOOLKIT = (
    "nvidia-container-toolkit",
    "nvidia-container-toolkit-base",
    "libnvidia-container-tools",
    "libnvidia-container1",
)
DOCKER = "docker.io"

#: From cmake/packaging.cmake of NVIDIA/DCGM. The rest, which 4.7 splits further, follows from exact dependencies.
DCGM = ("datacenter-gpu-manager-4-core", "datacenter-gpu-manager-4-cuda{cuda}")
DCGM_PROPRIETARY = ("datacenter-gpu-manager-4-proprietary", "datacenter-gpu-manager-4-proprietary-cuda{cuda}")
DCGM_EXPORTER = "datacenter-gpu-manager-exporter"
#: What NVIDIA's installer needs to build the modules, and what rebuilds them for a new kernel.
RUNFILE_TOOLS = ("build-essential", "dkms")

#: Built from rdma-core's source, and named alike in every stack.
RDMA_CORE = ("rdma-core", "libibverbs1", "ibverbs-providers", "ibverbs-utils", "infiniband-diags")
#: From Ubuntu 24.04 and Debian 13 on, the distribution's name for one of these ends in t64. OFED's does not.
RDMA_LIBRARIES = ("librdmacm1", "librdmacm1t64", "libibumad3", "libibmad5")
#: The rest of that source, which has to follow the libraries from one stack to another where it is installed.
RDMA_COMPANIONS = (
    *("libibnetdisc5", "libibnetdisc5t64", "rdmacm-utils", "ibacm", "srptools", "python3-pyverbs"),
    *("libibverbs-dev", "librdmacm-dev", "libibumad-dev", "libibmad-dev", "libibnetdisc-dev"),
)
PERFTEST = "perftest"
RDMA_MODULES = ("mlx5_ib", "ib_uverbs", "ib_umad", "rdma_ucm")
RDMA_TOOLS = ("ibverbs-utils", "infiniband-diags", PERFTEST)
#: Needs each of its parts at one exact version, and not the firmware updater.
DOCA_OFED = "doca-ofed"
#: MLNX_OFED is named part by part: its metapackages may bring the firmware updater, and take any newer version.
MLNX_OFED_KERNEL = ("mlnx-ofed-kernel-dkms", "mlnx-ofed-kernel-utils")
MLNX_OFED_TOOLS = ("mlnx-tools", "ofed-scripts")
MLNX_OFED_METAPACKAGES = ("mlnx-ofed-all", "mlnx-ofed-basic", "mlnx-ofed-hpc", "mlnx-ofed-kernel-only")
#: Modules that are built against one OFED, and load with no other.
OFED_STORAGE = ("iser-dkms", "isert-dkms", "srp-dkms", "mlnx-nfsrdma-dkms", "mlnx-nvme-dkms")
#: The kernel half as `mlnxofedinstall --add-kernel-support` packs it, for one kernel.
OFED_PREBUILT = "mlnx-ofed-kernel-modules"
SUBNET_MANAGER = ("opensm", "libopensm", "libopensm-devel", "opensm-doc")

# Families of names, as whole-name patterns. They only classify and exempt: nothing is removed because it matches.

#: Built from the driver's source, so all from one origin and at one version.
DRIVER_FAMILY = (
    r"nvidia-driver(?!-(pinning|local-repo|assistant))(-.+)?",
    r"nvidia-(dkms|headless|utils|compute-utils|firmware|open|fabricmanager|imex|smi|alternative)(-.+)?",
    # Not nvidia-kernel-defaults, which is DGX OS's sysctl settings.
    r"nvidia-kernel-(common|source|open|dkms|support)(-.+)?",
    r"libnvidia-(compute|gpucomp|cfg1|common|gl|extra|decode|encode|fbc1|nscq|ml1|fmdrv1|imex1)(-.+)?",
    r"(cuda-drivers|libnvsdm|xserver-xorg-video-nvidia|firmware-nvidia-gsp|libcuda1)(-.+)?",
)
#: Move with the driver when they come from its origin, and do no harm when they do not.
DRIVER_COMPANIONS = (r"nvidia-(modprobe|persistenced|settings|xconfig)|libxnvctrl0",)
SIGNED_MODULE_FAMILY = (r"linux-(modules|objects)-nvidia-[0-9]{3}.*",)
#: GPUDirect Storage's kernel module, which nvidia-gds brings.
STORAGE_MODULE = r"nvidia-fs(-.+)?"
CUDA_FAMILY = (r"(cuda-(?!compat-|drivers)|libcu|libnv(?!idia)|libnpp|gds).*-[0-9]+-[0-9]+", DISTRIBUTION_TOOLKIT)
CONTAINER_FAMILY = (r"(lib)?nvidia-container.*",)
CUDNN_FAMILY = (r"libcudnn[0-9]+(-.+)?|cudnn[0-9]*(-.+)?",)
NCCL_FAMILY = (r"libnccl(2|-dev)",)
#: With DCGM 3, which conflicts with 4.
DCGM_FAMILY = (r"datacenter-gpu-manager(-4(-.+)?)?|dcgmi|libdcgm|nv-hostengine",)
#: An update of one of these restarts its daemon, or stops another.
RUNTIME_FAMILY = (r"(slurm|libslurm|munge|docker|containerd|moby|runc|cri-o|kubelet|opensm)[a-z0-9]*([-.].+)?",)
TOOLKIT_FAMILY = (r"cuda-.+|(lib)?nvidia-container.*|nvlsm",)
OFED_FAMILY = (r"mlnx-(ofed|en)-.+|doca-(ofed|kernel|all|networking|roce)(-.+)?",)
VERBS_FAMILY = (r"rdma-core|libibverbs1|ibverbs-providers",)
#: Its installation script flashes every adapter that it has an image for.
FIRMWARE_UPDATER = r"mlnx-fw-updater.*"

#: OFED's builds of rdma-core are numbered 2410mlnx54 or 2510.0.11, where a distribution's is 50.0.
OFED_VERBS_VERSION = r"mlnx|^[0-9]{4}\."

#: Ubuntu puts its release in the revision (580.126.20-0ubuntu0.24.04.2) and NVIDIA does not (580.196.07-1ubuntu1).
UBUNTU_REVISION = r"ubuntu[0-9]+[.~][0-9]{2}\.[0-9]{2}"


def is_ubuntu_build(name: str, version: str) -> bool:
    return "-server" in name or bool(re.search(UBUNTU_REVISION, version))
