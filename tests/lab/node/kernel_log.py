"""The node's kernel log. The real dmesg would show the host's, so a stand-in takes its place on every PATH."""

import time

from . import machine

RING = machine.RUN / "dmesg"
DMESG = f"""#!/bin/sh
if [ "$(id -u)" != 0 ]; then
    echo "dmesg: read kernel buffer failed: Operation not permitted" >&2
    exit 1
fi
case "$*" in
    -w | --follow) exec tail --lines=+1 --follow=name --retry {RING} 2>/dev/null ;;
    *) exec cat {RING} ;;
esac
"""


def install() -> None:
    machine.write("/usr/local/bin/dmesg", DMESG, 0o755)
    machine.write("/etc/systemd/journald.conf.d/lab.conf", "[Journal]\nReadKMsg=no\n")


def boot(kernel: str, command_line: str) -> None:
    machine.write(RING, f"[    0.000000] Linux version {kernel}\n[    0.000000] Command line: {command_line}\n")


def say(*lines: str) -> None:
    with RING.open("a") as ring:
        ring.writelines(f"[{time.monotonic():12.6f}] {line}\n" for line in lines)


def forget(word: str) -> None:
    machine.write(RING, "".join(f"{line}\n" for line in machine.read(RING).splitlines() if word not in line))
