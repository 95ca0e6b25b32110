"""CUDA toolkits, cuDNN and NCCL. Components have versions of their own, and metapackages set only floors.

The relations are those of CUDA 13.0.2, cuDNN 9.14 and NCCL 2.28.3 on a real machine. Other releases take their shape.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from ..host import ARCH
from .deb import Content, Link, Package
from .parts import LDCONFIG, LIB, exactly, library, prints
from .systems import System

TARGET = "targets/x86_64-linux" if ARCH == "amd64" else "targets/sbsa-linux"
#: The libraries that have one version in every toolkit here, which is that of 13.0.2.
LIBRARIES = {
    "libcufile": "1.15.1.6",
    "libcurand": "10.4.0.35",
    "libcusolver": "12.0.4.66",
    "libcusparse": "12.6.3.3",
    "libnpp": "13.0.1.2",
    "libnvjpeg": "13.0.1.86",
}
SINCE_CUDA_13 = ("cuda-culibos-dev", "cuda-sandbox-dev", "libnvptxcompiler")


@dataclass(frozen=True)
class Toolkit:
    release: str
    cudart: str
    nvcc: str
    cublas: str
    cufft: str
    nsight: str
    driver: str
    #: Of the many small components, where that is not nvcc's.
    tools: str = ""
    #: Of NVML's headers, where that is not the small components'.
    nvml: str = ""


class _Components:
    """The packages of one toolkit. Each is added after those that it depends on."""

    def __init__(self, kit: Toolkit) -> None:
        self.major, self.minor, _patch = kit.release.split(".")
        self.tag, self.home = f"{self.major}-{self.minor}", f"/usr/local/cuda-{self.major}.{self.minor}"
        self.config = [f"cuda-toolkit{tag}-config-common" for tag in ("", f"-{self.major}", f"-{self.tag}")]
        self.versions: dict[str, str] = {}
        self.packages: list[Package] = []

    def _has(self, stem: str) -> bool:
        return int(self.major) >= 13 or stem not in SINCE_CUDA_13

    def add(
        self,
        stem: str,
        version: str,
        floors: str = "",
        plain: str = "",
        others: Iterable[str] = (),
        provides: str = "",
        files: dict[str, Content] | None = None,
    ) -> None:
        """`floors` and `plain` are stems of this toolkit, needed in at least its version or in any."""
        self.versions[stem] = version
        depends = [f"{name}-{self.tag} (>= {self.versions[name]})" for name in filter(self._has, floors.split())]
        depends += [*(f"{name}-{self.tag}" for name in filter(self._has, plain.split())), *others]
        scripts = LDCONFIG if any(".so." in path for path in files or ()) else {}
        if self._has(stem):
            self.packages.append(
                Package(
                    f"{stem}-{self.tag}", f"{version}-1", depends, files or {}, scripts, fields={"Provides": provides}
                )
            )

    def add_library(self, stem: str, version: str, others: Iterable[str], development_needs: str = "") -> None:
        """A library and its development package."""
        name, major = stem.replace("cuda-", "lib"), "0" if stem == "libcufile" else version.partition(".")[0]
        files = library(name, major, version, f"{self.home}/{TARGET}/lib")
        if stem == "libcublas":
            files |= library("libcublasLt", major, version, f"{self.home}/{TARGET}/lib")
        self.add(stem, version, others=others, provides=f"{name}.so.{major} (= {version})", files=files)
        if stem == "libcufile":
            self.packages[-1].fields = {"Provides": "libcufile0", "Replaces": "gds (<< 0.8.0)"}
        self.add(f"{stem}-dev", version, stem, development_needs, provides=f"{name}.so.{major}-dev (= {version})")


def _add_libraries(parts: _Components, kit: Toolkit) -> None:
    tools, config = kit.tools or kit.nvcc, parts.config
    lenient = [f"{config[0]} | cuda-cudart-11-2", f"{config[1]} | cuda-cudart-11-2", config[2]]
    for stem in ("cuda-culibos-dev", "cuda-profiler-api", "cuda-sandbox-dev"):
        parts.add(stem, tools)
    parts.add("cuda-nvml-dev", kit.nvml or tools)
    parts.add("cuda-cccl", tools, provides=f"cuda-cub-{parts.tag}, cuda-thrust-{parts.tag}")
    parts.add("cuda-driver-dev", kit.cudart, provides=f"libcuda.so.{parts.major}-dev (= {kit.cudart})")
    parts.add_library("cuda-cudart", kit.cudart, lenient, "cuda-cccl cuda-culibos-dev")
    parts.packages[-1].depends.append(f"cuda-driver-dev-{parts.tag} (>= {kit.cudart})")
    parts.packages[-1].files = {f"{parts.home}/{TARGET}/include/cuda.h": ""}
    parts.add("cuda-opencl", tools, others=config, provides=f"libopencl.so.1 (= {tools})")
    parts.add_library("cuda-nvrtc", kit.nvcc, [])
    parts.add_library("libnvjitlink", kit.nvcc, config)
    parts.add_library("libnvfatbin", tools, config)
    for stem, version in {"libcublas": kit.cublas, "libcufft": kit.cufft, **LIBRARIES}.items():
        system = ["libmount1", "libstdc++6", "libudev1", "libgcc1"] if stem == "libcufile" else []
        is_static = stem not in ("libcufile", "libnvjpeg")
        needs = config if stem == "libnvjpeg" else [*system, *lenient]
        parts.add_library(stem, version, needs, "cuda-culibos-dev" if is_static else "")
    stems = ["cuda-cudart", "cuda-nvrtc", "libnvjitlink", "libnvfatbin", "libcublas", "libcufft", *LIBRARIES]
    parts.add("cuda-libraries", kit.release, " ".join([*stems, "cuda-opencl"]))
    development = "cuda-culibos-dev cuda-cccl cuda-profiler-api cuda-driver-dev cuda-sandbox-dev"
    parts.add("cuda-libraries-dev", kit.release, " ".join([*(f"{stem}-dev" for stem in stems), development]))


def _add_compiler(parts: _Components, kit: Toolkit) -> None:
    major, minor, config = parts.major, parts.minor, parts.config
    nvcc = prints(
        "nvcc: NVIDIA (R) Cuda compiler driver\nCopyright (c) 2005-2025 NVIDIA Corporation\n"
        f"Built on Wed_Aug_20_01:58:59_PM_PDT_2025\nCuda compilation tools, release {major}.{minor}, V{kit.nvcc}\n"
        f"Build cuda_{major}.{minor}.r{major}.{minor}/compiler.36424714_0"
    )
    nvvm = "libnvvm" if int(major) >= 13 else "cuda-nvvm"
    for stem in ("cuda-cuobjdump", "cuda-cuxxfilt", "cuda-nvprune"):
        parts.add(stem, kit.tools or kit.nvcc)
    parts.add("cuda-crt", kit.nvcc, plain="cuda-cudart-dev", others=["build-essential"])
    parts.add(nvvm, kit.nvcc, others=[f"{config[0]} | {config[1]} | cuda-cudart-11-2", config[2]])
    parts.add("libnvptxcompiler", kit.nvcc)
    parts.add(
        "cuda-nvcc",
        kit.nvcc,
        plain=f"cuda-cudart-dev {nvvm} cuda-crt libnvptxcompiler",
        others=["build-essential"],
        provides=f"cuda-nvcc-{major}",
        files={f"{parts.home}/bin/nvcc": nvcc},
    )
    floors = f"cuda-cuobjdump cuda-cuxxfilt cuda-nvcc cuda-crt libnvptxcompiler {nvvm} cuda-nvprune"
    parts.add("cuda-compiler", kit.release, floors)
    floors = "cuda-compiler cuda-cudart-dev cuda-culibos-dev cuda-cccl cuda-profiler-api"
    parts.add("cuda-minimal-build", kit.release, floors)


def _add_tools(parts: _Components, kit: Toolkit) -> None:
    tools, nsight = kit.tools or kit.nvcc, f"nsight-compute-{kit.nsight.rpartition('.')[0]}"
    for stem in ("cuda-nvdisasm", "cuda-nvtx", "cuda-sanitizer", "cuda-documentation"):
        parts.add(stem, tools)
    parts.add("cuda-gdb", tools, plain="cuda-nvdisasm cuda-cuobjdump")
    parts.add_library("cuda-cupti", tools, [])
    parts.add("cuda-command-line-tools", kit.release, "cuda-cupti-dev cuda-gdb cuda-nvdisasm cuda-nvtx cuda-sanitizer")
    parts.packages.append(Package(nsight, f"{kit.nsight}-1", fields={"Provides": "nsight-compute"}))
    parts.add("cuda-nsight-compute", kit.release, others=[f"{nsight} (>= {kit.nsight})"])
    parts.add("cuda-tools", kit.release, "cuda-command-line-tools cuda-nsight-compute")


def toolkit(kit: Toolkit) -> list[Package]:
    parts = _Components(kit)
    _add_libraries(parts, kit)
    _add_compiler(parts, kit)
    _add_tools(parts, kit)
    manifest = f'{{\n   "cuda" : {{\n      "name" : "CUDA SDK",\n      "version" : "{kit.release}"\n   }}\n}}\n'
    floors = "cuda-compiler cuda-libraries cuda-libraries-dev cuda-tools cuda-documentation cuda-nvml-dev"
    parts.add("cuda-toolkit", kit.release, floors, files={f"{parts.home}/version.json": manifest})
    parts.add("cuda-runtime", kit.release, "cuda-libraries", others=[f"nvidia-open (>= {kit.driver})"])
    parts.add("cuda", kit.release, "cuda-runtime cuda-toolkit")
    floating = {"cuda": "cuda", "cuda-toolkit": "cuda-toolkit", f"cuda-toolkit-{parts.major}": "cuda-toolkit"}
    return [
        *_config_common(kit, parts.home),
        *parts.packages,
        *(
            Package(name, f"{kit.release}-1", [f"{stem}-{parts.tag} (>= {kit.release})"])
            for name, stem in floating.items()
        ),
    ]


def _config_common(kit: Toolkit, home: str) -> list[Package]:
    """The newest toolkit takes /usr/local/cuda, and every toolkit shares the unversioned package."""
    major, minor, _patch = kit.release.split(".")
    links = ("cuda", f"cuda-{major}")
    scripts = {
        "postinst": "\n".join(f"update-alternatives --install /usr/local/{n} {n} {home} {major}{minor}" for n in links),
        "prerm": "\n".join(f'if [ "$1" = remove ]; then update-alternatives --remove {n} {home}; fi' for n in links),
    }
    contents: dict[str, dict[str, Content]] = {
        "": {"/etc/ld.so.conf.d/000_cuda.conf": f"/usr/local/cuda/{TARGET}/lib\n"},
        f"-{major}": {
            f"/etc/ld.so.conf.d/{1000 - int(major)}_cuda-{major}.conf": f"/usr/local/cuda-{major}/{TARGET}/lib\n"
        },
        f"-{major}-{minor}": {f"{home}/lib64": Link(f"{TARGET}/lib"), f"{home}/include": Link(f"{TARGET}/include")},
    }
    packages = [
        Package(f"cuda-toolkit{tag}-config-common", f"{kit.cudart}-1", [], files, LDCONFIG, architecture="all")
        for tag, files in contents.items()
    ]
    packages[-1].scripts = {**LDCONFIG, **scripts}
    return packages


def cudnn8(version: str) -> list[Package]:
    return [
        Package(
            "libcudnn8",
            version,
            [],
            library("libcudnn", "8", version.rsplit("-")[0].rpartition(".")[0]),
            LDCONFIG,
            "cudnn",
        ),
        Package("libcudnn8-dev", version, exactly(version, "libcudnn8"), source="cudnn"),
    ]


def cudnn9(number: str, cuda: int) -> list[Package]:
    version, minor = f"{number}-1", int(number.split(".")[1])
    runtime, headers = f"libcudnn9-cuda-{cuda}", f"libcudnn9-headers-cuda-{cuda}"
    header = {"/usr/include/cudnn_version.h": f"#define CUDNN_MAJOR 9\n#define CUDNN_MINOR {minor}\n"}
    files = library("libcudnn", "9", number.rpartition(".")[0])
    dev = Package(
        f"libcudnn9-dev-cuda-{cuda}", version, exactly(version, runtime), header, {}, "cudnn", "libcudnn9-dev"
    )
    packages = [Package(runtime, version, ["zlib1g"], files, LDCONFIG, "cudnn", "libcudnn9"), dev]
    if minor >= 10:
        dev.files, dev.depends = {}, exactly(version, headers, runtime)
        dev.fields = {"Conflicts": "libcudnn9-dev, libcudnn9-jit, libcudnn9-jit-dev, libcudnn9-jit-static"}
        older = f"libcudnn9-dev-cuda-12 (<< {number}), libcudnn9-headers"
        fields = {"Conflicts": f"libcudnn8-dev, {older}", "Replaces": older}
        packages.append(Package(headers, version, [], header, {}, "cudnn", "libcudnn9-headers", fields))
    return packages


def nccl(system: System, version: str) -> list[Package]:
    needs = [system.libc, "libgcc-s1 (>= 3.4)", f"libstdc++6 (>= {9 if system.name == 'ubuntu2004' else 12})"]
    dev: dict[str, Content] = {"/usr/include/nccl.h": "", f"{LIB}/libnccl.so": Link("libnccl.so.2")}
    return [
        Package("libnccl2", version, needs, library("libnccl", "2", version.partition("-")[0]), LDCONFIG, "nccl"),
        Package("libnccl-dev", version, [system.libc, *exactly(version, "libnccl2")], dev, source="nccl"),
    ]
