"""A family's system paths, and the names and commands that messages mention. No I/O."""

from __future__ import annotations

from typing import Protocol

from .debian import conventions as debian
from .detection import DEBIAN, EL, nearest_family
from .el import conventions as el


class Conventions(Protocol):
    #: The program that resolves and downloads packages, and the one that installs them.
    MANAGER: str
    INSTALLER: str

    PACKAGE_CACHE: str
    INSTALL_LOG: str
    #: A glob for the folder of the system's shared libraries.
    LIBRARY_FOLDER: str
    #: What an interactive bash reads for every user.
    BASHRC: str
    #: The file, ours or the site's, in which we keep automatic updates away from the stack.
    AUTO_UPDATES_FILE: str
    #: Globs for the files that may hold the login of a repository or a proxy.
    LOGIN_FILES: tuple[str, ...]
    #: Globs for the files whose content those can name as `$FILE`.
    VARIABLE_FILES: tuple[str, ...]
    #: Where syslog keeps the kernel's messages, perhaps among others.
    KERNEL_LOG: str

    NFS_SERVER_PACKAGE: str
    NFS_CLIENT_PACKAGE: str
    #: The package with the system's pip as a wheel, and a glob for that below the root.
    PIP_WHEEL_PACKAGE: str
    PIP_WHEEL: str
    #: Where the system's own OpenSM reads its options. An OFED's reads /etc/opensm/opensm.conf everywhere.
    OPENSM_CONF: str
    #: The folder of our managers' caches, below /var/cache.
    OPENSM_CACHE: str
    #: Our rule for their logs. None where the package's own covers them.
    OPENSM_LOGROTATE_FILE: str | None
    #: The major versions of the system whose tuned, of any release, has a site's profiles directly in /etc/tuned.
    FLAT_TUNED_VERSIONS: tuple[str, ...]
    #: Our drop-in for NetworkManager. None where that does not take every interface by default.
    NETWORK_MANAGER_FILE: str | None
    #: Whether Podman is the container engine that the system offers.
    HAS_PODMAN: bool

    #: These are followed by the names of packages.
    HOLD_COMMAND: str
    INSTALL_HELD_COMMAND: str
    REMOVE_COMMAND: str
    REMOVE_HELD_COMMAND: str
    UNHOLD_COMMAND: str
    REINSTALL_COMMAND: str
    #: In such a command, it stands between a package's name and its version.
    BEFORE_VERSION: str

    REFRESH_COMMAND: str
    CHECK_DEPENDENCIES_COMMAND: str
    #: Where and how a kernel option is changed by hand, as the end of a sentence.
    KERNEL_OPTIONS_HINT: str
    #: How the release of a rescue entry's kernel begins. No package owns it, so nothing can be built for it.
    RESCUE_PREFIX: tuple[str, ...]
    #: How to make the kernel {release} the default.
    DEFAULT_KERNEL_REMEDY: str
    #: For the `release` of a kernel: to make its initramfs, and to put back its image and its entry.
    INITRAMFS_COMMAND: str
    RESTORE_KERNEL_COMMAND: str
    #: For a kernel whose headers no repository offers.
    MISSING_HEADERS_REMEDY: str


_BACK_ENDS: dict[str, Conventions] = {DEBIAN: debian, EL: el}


def here() -> Conventions:
    return _BACK_ENDS[nearest_family()]


def of(os_id: str) -> Conventions:
    return _BACK_ENDS[nearest_family(os_id)]
