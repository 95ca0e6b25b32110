"""Package names on RHEL, Rocky and AlmaLinux.

Sources: NVIDIA's Driver Installation Guide, NVIDIA/gpu-driver-container, the spec files of
NVIDIA/yum-packaging-nvidia-driver, rdma-core's redhat/rdma-core.spec, the package lists in Amazon Linux's release
notes, and for OFED public install scripts.
"""

from __future__ import annotations

from .naming import DriverNames, FabricNames, Names, RdmaNames

#: `latest` means proprietary, at any version.
_OPEN, _PROPRIETARY = "kmod-nvidia-open-dkms", "kmod-nvidia-latest-dkms"
_MODULES = ((_OPEN,), (_PROPRIETARY,))
_COMPUTE = ("nvidia-driver-cuda", "nvidia-driver-cuda-libs", "nvidia-kmod-common")
_TOOLS = ("nvidia-persistenced", "nvidia-modprobe")
#: These have moved between packages, and an RPM may ask for a library by its file, which names no version.
_LIBRARIES = ("libnvidia-ml", "libnvidia-cfg", "libnvidia-gpucomp", "nvidia-driver-common", "nvidia-driver-NVML")
_GRAPHICS = ("nvidia-driver", "nvidia-driver-libs")
_COMPILERS = ("gcc", "gcc-c++", "make")
_OFED_KERNEL = ("mlnx-ofa_kernel-dkms", "mlnx-ofa_kernel")

EL = Names(
    driver={
        "nvidia": (
            DriverNames(
                560,
                *_MODULES,
                _COMPUTE,
                ("nvidia-open", *_GRAPHICS),
                ("cuda-drivers", *_GRAPHICS),
                (*_TOOLS, *_LIBRARIES),
            ),
            # Here nothing of the compute packages needs the management library.
            DriverNames(0, *_MODULES, (*_COMPUTE, "nvidia-driver-NVML"), _GRAPHICS, _GRAPHICS, _TOOLS),
        )
    },
    fabric={
        "nvidia": (
            FabricNames(
                620,
                ("libnvidia-fmdrv", "libnvidia-nscq"),
                ("libnvidia-imex",),
                "nvidia-fabricmanager-direct",
                "nvidia-imex-direct",
            ),
            FabricNames(580, ("nvidia-fabricmanager", "libnvidia-nscq"), ("nvidia-imex",)),
            FabricNames(0, ("nvidia-fabric-manager", "libnvidia-nscq-{b}"), ("nvidia-imex-{b}",)),
        )
    },
    # Not nvidia-driver, beside which a node need not have the metapackage with its X server.
    full_driver=r"nvidia-open|cuda-drivers",
    headers="kernel{variant}-devel-{plain}",
    # Cloud images have only kernel-core and kernel-modules-core.
    extra_modules="kernel{variant}-modules-{plain}",
    # The open modules are partly C++, which their package has not always asked for.
    module_tools=(*_COMPILERS, "elfutils-libelf-devel"),
    compilers=_COMPILERS,
    python_headers="python3-devel",
    cudnn_8=("libcudnn8", "libcudnn8-devel"),
    cudnn=("libcudnn{major}-cuda-{cuda}", "libcudnn{major}-devel-cuda-{cuda}"),
    nccl=("libnccl", "libnccl-devel"),
    rdma=RdmaNames(
        core=("rdma-core", "libibverbs", "libibverbs-utils", "infiniband-diags"),
        verbs="libibverbs",
        verbs_tools="libibverbs-utils",
        libraries=("librdmacm", "libibumad"),
        companions=(
            *("librdmacm-utils", "ibacm", "iwpmd", "srp_daemon", "python3-pyverbs"),
            *("infiniband-diags-compat", "rdma-core-devel"),
        ),
        subnet_manager=("opensm", "opensm-libs", "opensm-devel", "opensm-static"),
        ofed_kernel=_OFED_KERNEL,
        ofed_prebuilt=("kmod-mlnx-ofa_kernel", "mlnx-ofa_kernel-modules"),
        doca_parts=_OFED_KERNEL,
        has_mlnx_ofed=False,
    ),
    engine="podman",
    has_docker=False,
    for_holds=("python3-dnf-plugin-versionlock",),
    for_archives=("tar",),
    flavours={_OPEN: "open", _PROPRIETARY: "proprietary"},
)
