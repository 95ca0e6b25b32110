"""A node's first process. It does what firmware, GRUB, the initramfs and udev would, then becomes systemd."""

import contextlib
import json
import os
import re
import shutil
import uuid
from pathlib import Path

from . import (
    adapters,
    bls,
    dracut,
    faults,
    firmware,
    grub,
    initramfs,
    kernel_log,
    kernel_settings,
    machine,
    modules,
    nfs,
    subnet,
    sysfs,
    udev,
)


def main(arguments: list[str]) -> int:
    prepare(arguments)
    if not machine.read("/etc/machine-id"):
        machine.write("/etc/machine-id", uuid.uuid4().hex + "\n", 0o444)
        if machine.IS_EL:
            bls.adopt(machine.read("/etc/machine-id"))
    if machine.IS_EL:
        machine.run("mount", "--bind", bls.BOOT, bls.BOOT)
    kernel, command_line = bls.boot() if machine.IS_EL else grub.boot()
    if machine.IS_EL:
        # GRUB stops if either is missing.
        for name in (f"vmlinuz-{kernel}", f"initramfs-{kernel}.img"):
            (bls.BOOT / name).stat()
    show("/proc/sys/kernel/osrelease", kernel)
    show("/proc/cmdline", command_line)
    show("/proc/sys/kernel/random/boot_id", str(uuid.uuid4()))
    kernel_log.boot(kernel, command_line)
    sysfs.show_board()
    firmware.show()
    if machine.has_fault("disk-full"):
        faults.fill_disks()
    if machine.has_fault("vfio"):
        sysfs.bind(machine.board().addresses[-1:], "vfio-pci")
    if machine.setting("real_driver"):
        # Nothing real can load, so the GPUs stay with nouveau.
        modules.load("nouveau", ignore_install=True)
    else:
        _load_modules(kernel, command_line)
    for part in (subnet, kernel_settings, nfs, udev):
        part.boot()
    sysfs.show_cores()
    _show_memory()
    machine.run("umount", "--recursive", "/sys/fs/cgroup")
    machine.run("mount", "-t", "cgroup2", "cgroup2", "/sys/fs/cgroup")
    os.execv("/sbin/init", ["/sbin/init"])


def prepare(arguments: list[str]) -> None:
    machine.write(
        machine.RUN / "node.json", json.dumps(dict(zip(("os", "hardware", "real_driver"), arguments, strict=True)))
    )
    machine.write(machine.RUN / "proc/modules", "")
    sysfs.cover()


def show(path: str, text: str) -> None:
    """Cover a file of the host's kernel."""
    ours = machine.RUN / "proc" / Path(path).name
    is_covered = ours.exists()
    machine.write(ours, text + "\n", 0o444)
    if not is_covered:
        machine.run("mount", "--bind", "-o", "ro", ours, path)


def _show_memory() -> None:
    """The firmware and the kernel keep some of what is fitted."""
    total = f"MemTotal:       {machine.board().memory_gib * 2**20 * 63 // 64} kB"
    show("/proc/meminfo", re.sub(r"MemTotal:.*", total, machine.read("/proc/meminfo")))


def _load_modules(kernel: str, command_line: str) -> None:
    board = machine.board()
    if machine.IS_EL:
        blocked = dracut.keeps_out("nouveau", kernel, command_line)
    else:
        blocked = modules.is_blocked("nouveau", initramfs.rules(kernel)) or "blacklist=nouveau" in command_line
    if board.gpus and not blocked:
        # The initramfs knows nothing of the rules on the disk.
        with contextlib.suppress(modules.RefusedError):
            modules.load("nouveau", ignore_install=True)
    wanted = ["mlx5_core", "mlx5_ib"] if board.adapters else []
    if board.gpus and not modules.is_blacklisted("nvidia"):
        wanted += ["nvidia", "nvidia_uvm"]
    for path in (Path("/etc/modules"), *sorted(Path("/etc/modules-load.d").glob("*.conf"))):
        wanted += [line.strip() for line in machine.read(path).splitlines() if line.strip()[:1] not in ("", "#", ";")]
    for name in (name.replace("-", "_") for name in wanted):
        if not modules.is_blacklisted(name):
            with contextlib.suppress(modules.RefusedError):
                modules.load(name)
    if not modules.is_loaded("mlx5_ib"):
        shutil.rmtree(adapters.CLASS, ignore_errors=True)
