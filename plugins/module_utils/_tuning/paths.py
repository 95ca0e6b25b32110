"""Where tuning reads and writes."""

from __future__ import annotations

SYSCTL = "/proc/sys"
COMMAND_LINE = "/proc/cmdline"
MEMORY = "/proc/meminfo"
#: A key of a profile names its own file below this.
SYSFS = "/sys"

#: Of two files with one name, the first counts. The rest of the list is what distributions and packages ship.
SITE_SYSCTL_FOLDERS = ("/etc/sysctl.d", "/run/sysctl.d")
SHIPPED_SYSCTL_FOLDERS = ("/usr/local/lib/sysctl.d", "/usr/lib/sysctl.d", "/lib/sysctl.d")
SYSCTL_CONF = "/etc/sysctl.conf"
SYSCTL_DROP_IN = "/etc/sysctl.d/90-gpufleet.conf"

LIMITS_CONF = "/etc/security/limits.conf"
LIMITS_FOLDER = "/etc/security/limits.d"
LIMITS_DROP_IN = "/etc/security/limits.d/90-gpufleet-tuning.conf"

TUNED = "/etc/tuned"
TUNED_MASK = "/etc/systemd/system/tuned.service"
NEEDRESTART_DROP_IN = "/etc/needrestart/conf.d/gpufleet-tuned.conf"
