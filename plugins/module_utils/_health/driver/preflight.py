"""What on a node would stop a driver from being installed, or from loading."""

from __future__ import annotations

from typing import Iterator, Mapping, Sequence

from ..._core.findings import Finding, Status, finding
from ..._node.node import Node
from ..._platform import conventions

_GIB = 2**30
#: An initramfs is rebuilt beside the old one, and with the driver's firmware it comes to about this.
_INITRAMFS_BYTES = 200 * 2**20


def gpus_present(node: Node, allow_none: bool) -> Finding:
    status: Status = "pass" if node.gpus else "skip" if allow_none else "fail"
    remedy = (
        "If it has GPUs, power-cycle it and see `lspci`. If not, take it out of gpu_nodes, or set "
        "preflight_allow_no_gpu: true to build an image."
    )
    return finding("gpu.present", status, "GPUs", "an NVIDIA GPU on the PCI bus", f"{len(node.gpus) or 'none'}", remedy)


def hardware(node: Node, gpu_count: int, gpu_ids: Sequence[str]) -> Iterator[Finding]:
    """Only warnings: a node that has lost a GPU can still be converged, and verification then fails it."""
    remedy = "Check gpufleet_hardware, and the node's GPUs."
    if len(node.gpus) != gpu_count:
        yield finding("hardware", "warn", "GPU count", str(gpu_count), f"{len(node.gpus)} on the PCI bus", remedy)
    others = sorted({gpu.pci_id for gpu in node.gpus} - set(gpu_ids))
    if gpu_ids and others:
        yield finding("hardware", "warn", "GPU model", " or ".join(gpu_ids), ", ".join(others), remedy)


def no_runfile(node: Node) -> Finding:
    version = f" {node.library_version}" if node.library_version else ""
    return finding(
        "driver.runfile",
        "fail" if node.runfile_evidence else "pass",
        "driver",
        "no driver from a runfile: packages are not installed over one",
        f"driver{version} was installed outside the package manager ({', '.join(node.runfile_evidence)})"
        if node.runfile_evidence
        else "none",
        "Set nvidia_driver_replace_runfile, and upgrade with --tags driver_upgrade. Or keep it: list "
        "nvidia_driver in gpufleet_unmanaged, or set nvidia_driver_runfile. Or drain the node, run "
        "`nvidia-uninstall`, and remove what is left of these files.",
    )


def secure_boot(node: Node, signed_modules: bool) -> Finding:
    state = node.secure_boot
    if not state.enabled or signed_modules or state.enrolled:
        return finding("secure_boot", "pass", "Secure Boot", found="on" if state.enabled else "off")
    signed = ""
    if node.os.id == "ubuntu":
        signed = " Or set nvidia_driver_source: ubuntu and nvidia_driver_signed_modules: true."
    if state.enrolled is None:
        found = f"Secure Boot is on, and mokutil could not say whether {state.certificate} is enrolled"
        return finding("secure_boot", "unknown", "Secure Boot", "an enrolled key", found, f"Install mokutil.{signed}")
    return finding(
        "secure_boot",
        "fail",
        "Secure Boot",
        "an enrolled key for the modules that DKMS builds",
        f"Secure Boot is on, and the signing key {state.certificate} is not enrolled",
        f"Create it if need be and run `mokutil --import {state.certificate}`; enrolment needs the console.{signed}",
    )


def disk_space(
    node: Node, installed_bytes: Mapping[str, int], download_bytes: int, spare_gib: int
) -> Iterator[Finding]:
    """A node with nothing to install needs no room."""
    needs = {
        "/usr": sum(size for name, size in installed_bytes.items() if name != "cuda"),
        "/usr/local": installed_bytes.get("cuda", 0),
        conventions.of(node.os.id).PACKAGE_CACHE: download_bytes,
        "/boot": _INITRAMFS_BYTES if installed_bytes.get("nvidia_driver") else 0,
    }
    by_mount: dict[str, list[str]] = {}
    for path in (path for path, size in needs.items() if size):
        if path in node.disks:
            by_mount.setdefault(node.disks[path].mount, []).append(path)
        elif path != "/boot":
            yield finding(
                "disk", "unknown", path, "room for the stack", "df did not answer", "Check that it is mounted."
            )
    for mount, paths in by_mount.items():
        needed = sum(needs[path] for path in paths) + (0 if paths == ["/boot"] else spare_gib * _GIB)
        free = node.disks[paths[0]].free_bytes
        expected, found = f"{needed / _GIB:.1f} GiB free", f"{free / _GIB:.1f} GiB"
        yield finding(
            "disk", "pass" if free >= needed else "fail", f"disk {mount}", expected, found, "Free some space."
        )
