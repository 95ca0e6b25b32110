"""The running server: its threads, its RDMA listener and its clients' open files. Nothing here restarts it."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass

from .._core import fields, isolated
from .._core.files import HEADER, Changes, peek
from .._core.findings import finding
from .._core.runner import run
from .._overrides import plain

CONTROL = "/proc/fs/nfsd"
CONFIG = "/etc/nfs.conf.d/gpufleet.conf"
_TIMEOUT_S = 30


@dataclass(frozen=True)
class Settings:
    """None leaves each as the server has it."""

    #: The most is the kernel's NFSD_MAXSERVS.
    threads: int | None = fields.between(1, 8192)
    rdma_port: int | None = fields.between(1, 65535)

    def configuration(self) -> str | None:
        """The drop-in, which the server reads when it starts."""
        keys = {"threads": self.threads, "rdma": self.rdma_port and "y", "rdma-port": self.rdma_port}
        lines = [f"{key}={value}" for key, value in keys.items() if value]
        return "\n".join([f"# {HEADER}", "[nfsd]", *lines, ""]) if lines else None


def apply(settings: Settings, changes: Changes) -> None:
    """To a server that is running."""
    if settings.threads:
        _set_threads(settings.threads, changes)
    if settings.rdma_port:
        _listen(settings.rdma_port, changes)


def configure(text: str | None, changes: Changes) -> None:
    changes.file(CONFIG, text)
    changes.findings += plain.nfs_conf(CONFIG, text or "")


def threads() -> int:
    return int(peek(f"{CONTROL}/threads") or 0)


def _set_threads(count: int, changes: Changes) -> None:
    if threads() != count:
        changes.note("nfsd", f"{threads()} threads", f"{count} threads")
        if not changes.check_mode:
            run(["rpc.nfsd", str(count)], _TIMEOUT_S).check("set the number of NFS threads")


def rdma_ports() -> set[int]:
    return set(map(int, re.findall(r"^rdma ([0-9]+)$", peek(f"{CONTROL}/portlist"), re.MULTILINE)))


def _listen(port: int, changes: Changes) -> None:
    """rpc.nfsd opens listeners only when the server starts, so this writes what it would."""
    if port in rdma_ports():
        return
    try:
        if not changes.check_mode:
            isolated.call(lambda: _add_listener(port), _TIMEOUT_S)
    except OSError as error:
        remedy = "Check that `modprobe rpcrdma` works. With DOCA-OFED or MLNX_OFED that takes mlnx-nfsrdma-dkms."
        changes.findings.append(finding("nfs.server", "fail", "NFS over RDMA", f"port {port}", str(error), remedy))
    else:
        changes.note("nfsd", "not listening for RDMA", f"listening on RDMA port {port}")


def _add_listener(port: int) -> None:
    descriptor = os.open(f"{CONTROL}/portlist", os.O_WRONLY | os.O_APPEND)
    try:
        os.write(descriptor, f"rdma {port}\n".encode())
    finally:
        os.close(descriptor)
