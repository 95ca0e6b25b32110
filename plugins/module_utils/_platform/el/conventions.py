"""Paths, names and commands on Enterprise Linux."""

from __future__ import annotations

MANAGER = "dnf"
INSTALLER = "rpm"

PACKAGE_CACHE = "/var/cache/dnf"
INSTALL_LOG = "/var/log/dnf.rpm.log"
LIBRARY_FOLDER = "/usr/lib64"
BASHRC = "/etc/bashrc"
AUTO_UPDATES_FILE = "/etc/dnf/automatic.conf"
LOGIN_FILES: tuple[str, ...] = ("/etc/dnf/dnf.conf", AUTO_UPDATES_FILE, "/etc/yum.repos.d/*", "/etc/rhsm/rhsm.conf")
VARIABLE_FILES: tuple[str, ...] = ("/etc/yum/vars/*", "/etc/dnf/vars/*")
KERNEL_LOG = "/var/log/messages"

NFS_SERVER_PACKAGE = "nfs-utils"
NFS_CLIENT_PACKAGE = NFS_SERVER_PACKAGE
PIP_WHEEL_PACKAGE = "python3-pip-wheel"
PIP_WHEEL = "usr/share/python3-wheels/pip-*.whl"
OPENSM_CONF = "/etc/rdma/opensm.conf"
#: Each upgrade of the package deletes /var/cache/opensm.
OPENSM_CACHE = "gpufleet-opensm"
OPENSM_LOGROTATE_FILE: str | None = "/etc/logrotate.d/gpufleet-opensm"
#: From tuned.spec.
FLAT_TUNED_VERSIONS: tuple[str, ...] = ("9",)
NETWORK_MANAGER_FILE: str | None = "/etc/NetworkManager/conf.d/90-gpufleet-ipoib.conf"
HAS_PODMAN = True

HOLD_COMMAND = "dnf versionlock add"
REFRESH_COMMAND = "dnf makecache"
INSTALL_HELD_COMMAND = "dnf --disableplugin=versionlock upgrade"
#: dnf would otherwise try to remove kernel-devel-matched as unused, and stop because that is protected.
REMOVE_COMMAND = "dnf remove --noautoremove"
REMOVE_HELD_COMMAND = REMOVE_COMMAND
UNHOLD_COMMAND = "dnf versionlock delete"
REINSTALL_COMMAND = "dnf reinstall"
BEFORE_VERSION = "-"
CHECK_DEPENDENCIES_COMMAND = "dnf check"
KERNEL_OPTIONS_HINT = "in every boot entry, with the --remove-args and --args of `grubby --update-kernel=ALL`"
RESCUE_PREFIX: tuple[str, ...] = ("0-rescue",)
#: `grub2-reboot` sets next_entry, which outranks the default for one boot.
DEFAULT_KERNEL_REMEDY = "Run `grub2-editenv - unset next_entry; grubby --set-default /boot/vmlinuz-{release}`."
INITRAMFS_COMMAND = "dracut --force --kver {release}"
RESTORE_KERNEL_COMMAND = "kernel-install add {release} /lib/modules/{release}/vmlinuz"
MISSING_HEADERS_REMEDY = (
    "Run `dnf upgrade kernel` and reboot, or where the collection holds the kernel, run site.yml with --tags "
    "kernel_upgrade. Or, to stay on this kernel, add the repositories of its minor release: "
    "Rocky and AlmaLinux move an old one to their vault, and RHEL takes `subscription-manager release --set`."
)
