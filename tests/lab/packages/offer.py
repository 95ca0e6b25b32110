"""What each repository offers, before and after upstream has `moved_on`.

The versions that only `moved_on` brings are invented. So are Ubuntu's revisions and some CUDA components' numbers.
"""

from ..host import ARCH
from . import container_toolkit, cuda, dcgm, kernels, nfs, nvidia_driver, perftest, rdma, system, tuning, ubuntu_driver
from .deb import Package

CUDA_ARCH = "x86_64" if ARCH == "amd64" else "sbsa"
DRIVERS = [
    "570.211.01-0ubuntu1",
    "580.173.02-1ubuntu1",
    "580.178.04-1ubuntu1",
    "580.196.07-1ubuntu1",
    "595.91.07-1ubuntu1",
    "615.71.09-1ubuntu1",
    "620.70.06-1ubuntu1",
]
LATER_DRIVERS = ["580.178.04-2ubuntu1", "580.205.04-1ubuntu1"]
DEBIAN_DRIVERS = ["580.178.04-1", "580.196.07-1", "595.91.07-1"]
TOOLKITS = [
    cuda.Toolkit("12.8.1", "12.8.90", "12.8.93", "12.8.4.1", "11.3.3.83", "2025.1.1.2", "570.124.06"),
    cuda.Toolkit("12.9.1", "12.9.79", "12.9.86", "12.9.1.4", "11.4.1.4", "2025.2.1.3", "575.57.08"),
    cuda.Toolkit("13.0.1", "13.0.88", "13.0.88", "13.0.2.14", "12.0.0.61", "2025.3.1.4", "580.82.07"),
    cuda.Toolkit("13.0.2", "13.0.96", "13.0.88", "13.1.0.3", "12.0.0.61", "2025.3.1.4", "580.95.05"),
    cuda.Toolkit("13.5.0", "13.5.41", "13.5.39", "13.8.0.6", "12.5.0.18", "2026.4.0.7", "620.70.06"),
]
LATER_TOOLKITS = [cuda.Toolkit("13.0.3", "13.0.112", "13.0.104", "13.1.1.3", "12.0.0.77", "2025.3.1.9", "580.126.20")]
CUDNN8 = ["8.9.7.29-1+cuda11.8", "8.9.7.29-1+cuda12.2"]
CUDNN9 = [("9.8.0.87", 12), ("9.10.2.21", 12), ("9.14.0.64", 12), ("9.14.0.64", 13), ("9.28.1.4", 12), ("9.28.1.4", 13)]
LATER_CUDNN9 = [("9.29.0.11", 12), ("9.29.0.11", 13)]
NCCL = [
    "2.25.1-1+cuda12.8",
    "2.27.3-1+cuda12.9",
    "2.28.3-1+cuda12.9",
    "2.28.3-1+cuda13.0",
    "2.32.6-1+cuda12.9",
    "2.32.6-1+cuda13.5",
]
LATER_NCCL = ["2.28.9-1+cuda13.0", "2.33.1-1+cuda13.5"]

# Suite, then component.
Archive = dict[str, dict[str, list[Package]]]


def containers(moved_on: bool) -> list[Package]:
    versions = ["1.17.8-1", "1.18.0-1", "1.20.1-1"] + ["1.20.2-1"] * moved_on
    return [package for version in versions for package in container_toolkit.build(version)]


def cuda_repository(distro: str, moved_on: bool, keyring: bytes, url: str) -> list[Package]:
    is_ubuntu = distro.startswith("ubuntu")
    drivers = DRIVERS + LATER_DRIVERS * moved_on if is_ubuntu else DEBIAN_DRIVERS + ["580.205.04-1"] * moved_on
    packages = [
        _keyring(distro, keyring, url),
        system.dkms("1:3.2.1-1ubuntu2" if is_ubuntu else "1:3.2.1-1", []),
        nvidia_driver.nvlsm("2025.10.14-1"),
        nvidia_driver.nvlsm("2025.12.211-1"),
        *nvidia_driver.pinning(drivers, is_ubuntu),
        *containers(moved_on),
        *dcgm.packages(),
    ]
    for version in drivers:
        packages += nvidia_driver.for_ubuntu(version) if is_ubuntu else nvidia_driver.for_debian(version)
    for kit in TOOLKITS + LATER_TOOLKITS * moved_on:
        packages += cuda.toolkit(kit)
    for version in CUDNN8:
        packages += cuda.cudnn8(version)
    for number, major in CUDNN9 + LATER_CUDNN9 * moved_on:
        packages += cuda.cudnn9(number, major)
    for version in NCCL + LATER_NCCL * moved_on:
        packages += cuda.nccl(version)
    return packages


def pin(distro: str) -> str:
    if not distro.startswith("ubuntu"):
        return ""
    tools = [f"Package: nsight-{tool}\nPin: origin *ubuntu.com*\nPin-Priority: -1\n" for tool in ("compute", "systems")]
    return "\n".join([*tools, "Package: *\nPin: release l=NVIDIA CUDA\nPin-Priority: 600\n"])


def _keyring(distro: str, keyring: bytes, url: str) -> Package:
    path = "/usr/share/keyrings/cuda-archive-keyring.gpg"
    files: dict[str, str | bytes] = {
        path: keyring,
        f"/etc/apt/sources.list.d/cuda-{distro}-{CUDA_ARCH}.list": f"deb [signed-by={path}] {url}/ /\n",
    }
    if pin(distro):
        files["/etc/apt/preferences.d/cuda-repository-pin-600"] = pin(distro)
    return Package("cuda-keyring", "1.1-1", files=files, architecture="all")


def _host_software(is_ubuntu: bool) -> list[Package]:
    return [package for area in (rdma, perftest, tuning, nfs) for package in area.distribution(is_ubuntu)]


def ubuntu(moved_on: bool) -> Archive:
    """As in the real archive, a superseded driver is gone, and a superseded kernel loses only its metapackages."""
    current = [kernels.GENERIC_NEXT, kernels.NVIDIA_NEXT] if moved_on else [kernels.GENERIC, kernels.NVIDIA]
    desktop, server = ("580.210.03", "580.210.03") if moved_on else ("580.196.07", "580.178.04")
    revision = "-0ubuntu0.24.04.1"
    main = [package for kernel in current for package in kernels.ubuntu(kernel)]
    if moved_on:
        main += system.routine_updates("4ubuntu0.1")
        main += [
            p for kernel in (kernels.GENERIC, kernels.NVIDIA) for p in kernels.ubuntu(kernel) if kernel.abi in p.name
        ]
    extras = ubuntu_driver.server_extras(server + revision)
    updates = {
        "main": main,
        "restricted": [
            *ubuntu_driver.build("580", desktop + revision, current),
            *ubuntu_driver.build("580-server", server + revision, current),
            *(package for package in extras if "-server" in package.name),
        ],
        "universe": system.runtimes("28.2.2-0ubuntu1~24.04.1", "1.7.28-0ubuntu1~24.04.1"),
        "multiverse": [package for package in extras if "-server" not in package.name],
    }
    release = [
        *system.bootloader("2.12-1ubuntu7"),
        system.initramfs_tools("0.142ubuntu25"),
        system.dkms("3.0.11-1ubuntu13", ["gcc-13"]),
        *system.build_tools("13.3.0-6ubuntu2~24.04"),
        *system.tools(),
        *_host_software(is_ubuntu=True),
        *system.routine_updates("4"),
    ]
    return {
        "noble": {"main": release, "restricted": [], "universe": [], "multiverse": []},
        "noble-updates": updates,
        "noble-security": updates,
    }


def debian(moved_on: bool, real_driver: bool = False) -> Archive:
    main = [
        *system.bootloader("2.06-13+deb12u1"),
        *system.tools(),
        *_host_software(is_ubuntu=False),
        *system.routine_updates("2"),
        *system.runtimes("20.10.24+dfsg1-1+deb12u1", "1.6.20~ds1-1+deb12u3"),
    ]
    security = system.routine_updates("2+deb12u1") if moved_on else []
    if not real_driver:
        main += [system.initramfs_tools("0.142+deb12u3"), system.dkms("3.0.10-8+deb12u1", [])]
        main += system.build_tools("12.2.0-14+deb12u1") + kernels.debian(kernels.DEBIAN)
        security += kernels.debian(kernels.DEBIAN_NEXT) if moved_on else []
    suites = {"bookworm": main, "bookworm-updates": [], "bookworm-security": security}
    return {
        suite: {"main": ours, "contrib": [], "non-free": [], "non-free-firmware": []} for suite, ours in suites.items()
    }


def unlisted() -> dict[str, list[Package]]:
    """Kernels that faults install: one that the archive has dropped, and one that it does not have yet."""
    return {
        "ubuntu/old": kernels.ubuntu(kernels.WITHDRAWN)[:2],
        "ubuntu/new": kernels.ubuntu(kernels.GENERIC_NEXT)[:2],
        "dgxos/new": kernels.ubuntu(kernels.NVIDIA_NEXT)[:2],
        "debian/old": kernels.debian(kernels.DEBIAN_WITHDRAWN)[:1],
        "debian/new": kernels.debian(kernels.DEBIAN_NEXT)[:1],
    }
