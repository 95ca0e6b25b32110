"""Debian's own packages that every archive of the lab offers: OpenSM, InfiniBand's tools, ibsim and pip."""

from pathlib import Path

from . import debian_archive, host, rootfs
from .packages.deb import Built

WANTED = "opensm infiniband-diags ibsim-utils python3-pip-whl"


def identity() -> str:
    """Changes when the packages do."""
    return download().name


def download() -> Path:
    base = rootfs.build()

    def fetch(folder: Path) -> None:
        host.say("downloading Debian's OpenSM, ibsim and pip (once)")
        debian_archive.download(base, folder, [(WANTED, "")])

    return host.cached(f"real-packages-{host.digest(WANTED, base.name)}", fetch)


def files() -> list[Path]:
    return sorted(download().glob("*/*.deb"))


def packages() -> list[Built]:
    return [Built(deb, host.run("dpkg-deb", "--field", deb)) for deb in files()]
