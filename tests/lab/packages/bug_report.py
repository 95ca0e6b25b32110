"""nvidia-bug-report.sh, with the habits of NVIDIA's revision of 2025 that matter to a program that runs it.

It needs root, refuses an unknown option, and does not quote its file's name. It appends one gzip stream for each
section. It keeps files in /tmp and in the current folder until its end. It copies logs whole, searches the journal, and
gives nvidia-smi no deadline. Even in safe mode it starts and stops mst, where that is installed.
"""

SCRIPT = r"""#!/bin/sh
PATH="/sbin:/usr/sbin:$PATH"
skipped=$(mktemp /tmp/nvidia_bug_report_skip.XXXXXX)
errors=$(mktemp /tmp/nvidia_bug_report_error.XXXXXX)
report=nvidia-bug-report.log.gz safe= flags="$*"
while [ $# -gt 0 ]; do
    case $1 in
        -o | --output-file) report=${2:?}.gz; shift ;;
        --safe-mode) safe=yes ;;
        --extra-system-data) ;;
        *) echo "Error: Unknown option \"$1\"."; exit 1 ;;
    esac
    shift
done
if [ "$(id -u)" != 0 ]; then echo "ERROR: Please run nvidia-bug-report.sh as root."; exit 1; fi
if [ -f $report ]; then mv $report ${report%.gz}.old.gz; fi
touch $report || exit 1

section() { { echo "______ $*"; "$@" 2>&1; } | gzip -c >>$report; }
journal() { for boot in -0 -1 -2; do journalctl -b $boot 2>/dev/null | grep -e NVRM -e nvidia-; done; }
gpus() { nvidia-smi --query; nvidia-smi nvlink --status; }
adapters() { mst start; mst status -v; mst stop; }

section echo "Start of the lab's stand-in for a bug report. command line flags: $flags"
section cat /var/log/nvidia-installer.log
section journal
section dmesg
sync
section cat /proc/cmdline /proc/driver/nvidia/version
if [ -z "$safe" ]; then
    touch nvidia-nvml-temp$$.log
    section gpus
    rm nvidia-nvml-temp$$.log
fi
section cat /var/log/fabricmanager.log
section systemctl status nvidia-fabricmanager.service
if which mst >/dev/null; then section adapters; fi
section echo "End of NVIDIA bug report log file."
rm -f "$skipped" "$errors"
"""
