"""The Debian root file systems under the nodes, built without an image registry."""

import shlex
import tarfile
from pathlib import Path

from . import host

KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"
PACKAGES = (
    "systemd systemd-sysv dbus openssh-server sudo python3 ca-certificates apt-utils unattended-upgrades "
    "needrestart kmod procps iproute2 socat curl cpio xz-utils"
)
#: Debian 13's apt verifies with sqv, so GnuPG is left out there. DKMS needs strip, which comes with gcc on a real node.
EXTRA = {"bookworm": "gnupg binutils", "trixie": "binutils"}
SHIMS = {name: host.SOURCE / f"{name}_shim.c" for name in ("kernel", "memlock", "sysctl")}
#: Built into one library, which the stand-ins of NVIDIA's libraries depend on.
CUDA = sorted((host.SOURCE / "cuda").glob("*.[ch]"))


def build(suite: str = "bookworm") -> Path:
    """A folder with rootfs.tar, and the dpkg `status` and apt `sources.list` that it was built with."""
    name = f"rootfs-{host.digest(Path(__file__), *SHIMS.values(), *CUDA, suite)}"
    return host.cached(name, lambda folder: _bootstrap(folder, suite))


def _bootstrap(folder: Path, suite: str) -> None:
    host.require({"mmdebstrap": "mmdebstrap", KEYRING: "debian-archive-keyring"})
    host.say(f"building the nodes' root file system from {suite} (once; about a minute)")
    libc = f"/usr/lib/{host.MACHINE}-linux-gnu/libc.so.6"
    cuda = " ".join(f"/tmp/{source.name}" for source in CUDA if source.suffix == ".c")
    hooks = [
        *(f"upload {shlex.quote(str(source))} /tmp/{name}.c" for name, source in SHIMS.items()),
        *(f'chroot "$1" tcc -shared -nostdlib -o /usr/lib/lab-{name}-shim.so /tmp/{name}.c {libc}' for name in SHIMS),
        *(f"upload {shlex.quote(str(source))} /tmp/{source.name}" for source in CUDA),
        f'chroot "$1" tcc -shared -nostdlib -o /usr/lib/lab-cuda.so {cuda} {libc}',
        'chroot "$1" dpkg --purge tcc',
        'rm "$1"/etc/ssh/ssh_host_*',
    ]
    host.run(
        *("mmdebstrap", "--variant=minbase", f"--keyring={KEYRING}", f"--include={PACKAGES} {EXTRA[suite]} tcc"),
        *(f"--customize-hook={hook}" for hook in hooks),
        *(suite, folder / "rootfs.tar"),
    )
    with tarfile.open(folder / "rootfs.tar") as archive:
        for member in ("./var/lib/dpkg/status", "./etc/apt/sources.list"):
            content = archive.extractfile(member)
            assert content is not None
            (folder / Path(member).name).write_bytes(content.read())
