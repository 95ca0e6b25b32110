"""Paths, names and commands on Debian and Ubuntu."""

from __future__ import annotations

MANAGER = "apt"
INSTALLER = "dpkg"

PACKAGE_CACHE = "/var/cache/apt/archives"
INSTALL_LOG = "/var/log/apt/term.log"
LIBRARY_FOLDER = "/usr/lib/*-linux-gnu"
BASHRC = "/etc/bash.bashrc"
AUTO_UPDATES_FILE = "/etc/apt/apt.conf.d/52gpufleet-unattended-upgrades"
LOGIN_FILES: tuple[str, ...] = (
    *("/etc/apt/auth.conf", "/etc/apt/auth.conf.d/*", "/etc/apt/apt.conf", "/etc/apt/apt.conf.d/*"),
    *("/etc/apt/sources.list", "/etc/apt/sources.list.d/*"),
)
VARIABLE_FILES: tuple[str, ...] = ()
KERNEL_LOG = "/var/log/kern.log"

NFS_SERVER_PACKAGE = "nfs-kernel-server"
NFS_CLIENT_PACKAGE = "nfs-common"
PIP_WHEEL_PACKAGE = "python3-pip-whl"
PIP_WHEEL = "usr/share/python-wheels/pip-*.whl"
OPENSM_CONF = "/etc/opensm/opensm.conf"
OPENSM_CACHE = "opensm"
OPENSM_LOGROTATE_FILE: str | None = None
FLAT_TUNED_VERSIONS: tuple[str, ...] = ()
NETWORK_MANAGER_FILE: str | None = None
HAS_PODMAN = False

HOLD_COMMAND = "apt-mark hold"
REFRESH_COMMAND = "apt-get update"
INSTALL_HELD_COMMAND = "apt-get install --allow-change-held-packages"
REMOVE_COMMAND = "apt-get remove"
REMOVE_HELD_COMMAND = "apt-get remove --allow-change-held-packages"
UNHOLD_COMMAND = "apt-mark unhold"
REINSTALL_COMMAND = "apt-get install --reinstall"
BEFORE_VERSION = "="
CHECK_DEPENDENCIES_COMMAND = "apt-get check"
KERNEL_OPTIONS_HINT = "in GRUB's settings, and run `update-grub`"
RESCUE_PREFIX: tuple[str, ...] = ()
DEFAULT_KERNEL_REMEDY = "Name the entry of {release} in GRUB_DEFAULT, and run `update-grub`."
INITRAMFS_COMMAND = "update-initramfs -c -k {release}"
RESTORE_KERNEL_COMMAND = "apt-get install --reinstall linux-image-{release}"
MISSING_HEADERS_REMEDY = "Boot a kernel whose headers the repositories offer, or install this kernel's headers by hand."
