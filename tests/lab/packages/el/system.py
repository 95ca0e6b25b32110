"""The distributions' packages that have nothing to do with NVIDIA, RDMA or compilers."""

from .. import nfs, tuning
from .. import system as debian
from ..deb import Borrowed
from ..parts import program
from ..systems import SYSTEMS as DEBIAN_SYSTEMS
from .parts import IS_BOOTED, LIB, UNITS, payloads, service_scripts, stubs
from .rpm import Package, soname
from .systems import System

_DEBIAN = payloads(
    [*debian.bootloader("1-1"), *debian.tools(), *debian.routine_updates("1"), *nfs.distribution(is_ubuntu=False)]
)
#: What a node's root file system has from Debian.
_IN_THE_ROOT = {
    "dnf": "4.14.0-25",
    "dnf-plugins-core": "4.3.0-20",
    "dracut": "057-87",
    "grub2-tools": "1:2.06-104",
    "grubby": "8.40-63",
    "iproute": "6.11.0-1",
    "linux-firmware": "20250314-151",
    "rpm": "4.16.1.3-37",
    "systemd-udev": "252-51",
}
# DKMS calls it for every module. This one finds no other kernel that a module fits.
_WEAK_MODULES = '#!/bin/sh\ncase " $* " in *"-modules "*) cat >/dev/null ;; esac\n'


def _python(system: System) -> str:
    return ("3.9.21-2" if system.major == 9 else "3.12.11-3") + system.dist


def base(system: System) -> list[Package]:
    """What every node has, beside a kernel. The triggers are those of the real glibc and systemd."""
    dist, release = system.dist, f"{system.kernel.minor}-1{system.dist}"
    reload = f"if {IS_BOOTED}; then systemctl daemon-reload || :; fi"
    wheels = Borrowed(system.suite, "python3-pip-whl", {"/usr/share/python-wheels/": "/usr/share/python3-wheels/"})
    return [
        Package(
            f"{system.distribution}-release",
            release,
            provides=[f"system-release = {release}", f"system-release(releasever) = {system.major}", "redhat-release"],
            architecture="noarch",
        ),
        Package("bash", f"5.1.8-9{dist}", provides=["/bin/sh"]),
        Package("glibc", f"2.34-168{dist}", provides=[soname("libc.so.6")], trigger=([LIB], "/sbin/ldconfig")),
        Package("systemd", f"252-51{dist}", trigger=([UNITS, "/etc/systemd/system"], reload)),
        Package("kmod", f"28-10{dist}", files={"/usr/sbin/weak-modules": _WEAK_MODULES}),
        Package("python3", _python(system), ["python3-pip-wheel"]),
        Package("python3-pip-wheel", f"23.0.1-1{dist}", source="python-pip", architecture="noarch", borrowed=[wheels]),
        Package("mokutil", f"2:0.6.0-4{dist}", files=_DEBIAN["mokutil"]),
        tzdata(system, 1),
        *stubs(_IN_THE_ROOT, dist),
    ]


def tzdata(system: System, release: int) -> Package:
    """It should follow updates."""
    return Package("tzdata", f"2026a-{release}{system.dist}", architecture="noarch")


def munge(system: System, release: int) -> Package:
    """slurmd maps it."""
    files = {**_DEBIAN["libmunge2"], f"{LIB}/munge/revision": str(release)}
    return Package("munge-libs", f"0.5.15-{release}{system.dist}", files=files, source="munge")


def slurmd(system: System) -> Package:
    scripts = service_scripts("slurmd.service", restart=True)
    return Package(
        "slurm-slurmd", f"23.11.4-1{system.dist}", [soname("libmunge.so.2")], _DEBIAN["slurmd"], scripts, "slurm"
    )


def nfs_utils(system: System) -> Package:
    """The client and the server. It starts the client's target, and leaves the server off."""
    files = {**_DEBIAN["nfs-common"], **_DEBIAN["nfs-kernel-server"], "/etc/nfs.conf": "[general]\n\n[nfsd]\n"}
    del files[f"{UNITS}/nfs-kernel-server.service"]
    scripts = service_scripts("nfs-client.target", "nfs-server.service", restart=True)
    scripts["post"] += f"\nif [ $1 -eq 1 ] && {IS_BOOTED}; then systemctl start nfs-client.target || :; fi"
    version = ("1:2.5.4-34" if system.major == 9 else "1:2.8.3-0") + system.dist
    return Package("nfs-utils", version, files=files, scripts=scripts)


def tuned(system: System) -> list[Package]:
    """One version on both, which gives the profiles a folder of their own only on 10. It is not started."""
    files = payloads(tuning.distribution(DEBIAN_SYSTEMS["debian12" if system.major == 9 else "debian13"]))
    scripts = service_scripts("tuned.service", restart=True)
    return [
        Package("tuned", f"2.25.1-2{system.dist}", ["ethtool"], files["tuned"], scripts, architecture="noarch"),
        Package("ethtool", f"2:6.11-1{system.dist}", files=files["ethtool"]),
    ]


def applications(system: System) -> list[Package]:
    dist = system.dist
    desktop = {
        "libglvnd": "1:1.3.4-1",
        "egl-wayland": "1.1.13.1-3",
        "ocl-icd": "2.2.13-4",
        "opencl-filesystem": "1.0-13",
    }
    if system.major == 9:
        desktop["xorg-x11-server-Xorg"] = "1.20.11-28"
    return [
        Package("cmake", f"3.28.3-1{dist}", ["make"], _DEBIAN["cmake"]),
        Package("git", f"2.43.0-1{dist}", files=_DEBIAN["git"]),
        Package("podman", f"5:5.4.0-1{dist}", files={"/usr/bin/podman": program("podman", "main", "5.4.0")}),
        Package("python3-devel", _python(system), [f"python3 = {_python(system)}"], source="python3"),
        # Its program is in the root file system, although a minimal installation has neither.
        Package("tar", f"2:1.34-7{dist}"),
        munge(system, 1),
        *stubs(desktop, dist),
    ]
