"""The payloads of a driver, which every origin splits over its packages in another way."""

from ..node import module_sources
from . import bug_report
from .deb import Content, Package
from .parts import LDCONFIG, library, program, service_scripts, unit, upstream

NVIDIA_SMI = {"/usr/bin/nvidia-smi": program("smi", "main"), "/usr/bin/nvidia-bug-report.sh": bug_report.SCRIPT}
NVIDIA_MODPROBE = {"/usr/bin/nvidia-modprobe": "#!/bin/sh\nmodprobe nvidia && exec modprobe nvidia-uvm\n"}
# The module's use count falls when a daemon lets go of the GPUs.
RECOUNT = "ExecStopPost=/usr/lib/lab/run daemons recount\n"
PERSISTENCED = {"/usr/bin/nvidia-persistenced": program("daemons", "persistenced")}
#: The CUDA releases for which the compute library has a virtual name. NVIDIA's list ends with 11.7.
CUDA_NAMES = [
    f"libcuda-{release}-1"
    for release in (
        *("5.0", "5.5", "6.0", "6.5", "7.0", "7.5", "8.0"),
        *(f"{major}.{minor}" for major, count in ((9, 3), (10, 3), (11, 9), (12, 9)) for minor in range(count)),
    )
]


def libraries(version: str, *names: str) -> dict[str, Content]:
    return {path: content for name in names for path, content in library(name, "1", upstream(version)).items()}


def firmware(version: str) -> dict[str, Content]:
    return {f"/lib/firmware/nvidia/{upstream(version)}/gsp_ga10x.bin": "stand-in\n"}


def module_source(version: str, is_open: bool, by_canonical: bool = False) -> dict[str, str]:
    return module_sources.driver(upstream(version), is_open, by_canonical)


def dkms_scripts(version: str) -> dict[str, str]:
    number = upstream(version)
    return {
        "postinst": f'if [ "$1" = configure ]; then /usr/lib/dkms/common.postinst nvidia {number}; fi',
        "prerm": f'if [ -n "$(dkms status -m nvidia -v {number})" ]; then dkms remove -m nvidia -v {number} --all; fi',
    }


def persistenced(version: str, depends: list[str]) -> Package:
    files = {**PERSISTENCED, **unit("nvidia-persistenced", "/usr/bin/nvidia-persistenced --verbose", service=RECOUNT)}
    return Package("nvidia-persistenced", version, depends, files, service_scripts("nvidia-persistenced.service"))


def fabric_manager(name: str, version: str, depends: list[str], source: str) -> Package:
    """Its unit is neither enabled nor started. From branch 620 the version that counts is its library's."""
    config = "/usr/share/nvidia/nvswitch/fabricmanager.cfg"
    files = {
        "/usr/bin/nv-fabricmanager": program("daemons", "fabric_manager", upstream(version)),
        config: "LOG_LEVEL=4\nLOG_FILE_NAME=/var/log/fabricmanager.log\nDAEMONIZE=1\nFABRIC_MODE=0\n",
        **unit("nvidia-fabricmanager", f"/usr/bin/nv-fabricmanager -c {config}", service=RECOUNT),
    }
    scripts = service_scripts("nvidia-fabricmanager.service", enable=False, start=False)
    return Package(name, version, depends, files, scripts, source, "nvidia-fabricmanager")


def imex(name: str, version: str, depends: list[str], source: str) -> Package:
    files = {
        "/usr/bin/nvidia-imex": program("daemons", "imex", upstream(version)),
        "/etc/nvidia-imex/config.cfg": "IMEX_NODE_CONFIG_FILE=/etc/nvidia-imex/nodes_config.cfg\n",
        **unit("nvidia-imex", "/usr/bin/nvidia-imex -c /etc/nvidia-imex/config.cfg", service=RECOUNT),
    }
    scripts = service_scripts("nvidia-imex.service", enable=False, start=False)
    return Package(name, version, depends, files, scripts, source, "nvidia-imex")


def nscq(name: str, version: str, source: str) -> Package:
    files = library("libnvidia-nscq", "2", upstream(version))
    return Package(name, version, [], files, LDCONFIG, source, "libnvidia-nscq")
