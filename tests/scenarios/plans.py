"""Sets plan.json beside what a run has done. That is read from the nodes and the mirror, never from the collection."""

import itertools
import json
import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

#: They come and go with Ansible's own logins, or on a timer.
_PASSING = re.compile(r"user@|user-runtime-dir@|ssh|systemd-|dbus|polkit|apt-daily")
_OUR_FILES = "grep -rlIF 'Managed by gpufleet.cluster' /etc /usr/lib/udev /usr/share/modules 2>/dev/null"


@dataclass
class State:
    boot_id: str
    booted_s: float
    packages: dict
    #: dpkg's own log, which alone shows a package that was installed again.
    log: list
    #: By running service, its invocation id.
    services: dict
    mounts: set
    #: By file with the collection's header, its checksum.
    files: dict
    reloads: int


def read(site, node):
    def sh(script):
        return site.lab.sh(node, script)

    running = "$(systemctl list-units --type=service --state=active --plain --no-legend | cut -d' ' -f1)"
    units = re.findall(r"Id=(\S+)\nInvocationID=(\S*)", sh(f"systemctl show -p Id -p InvocationID {running}"))
    return State(
        boot_id=site.boot_id(node),
        booted_s=float(sh("journalctl --boot --quiet --output=short-unix | head -1").split()[0]),
        packages=site.packages(node),
        log=sh("touch -a /var/log/dpkg.log; cat /var/log/dpkg.log").splitlines(),
        services={unit: invocation for unit, invocation in units if not _PASSING.match(unit)},
        mounts=set(re.findall(r"(?m)^\S+ (/shared\S*) ", sh("cat /proc/1/mounts"))),
        files={line[66:]: line[:64] for line in sh(f"{_OUR_FILES} | xargs -r sha256sum").splitlines()},
        reloads=site.lab.reloads(node),
    )


def served_bytes(lab, requests):
    """Of the packages among these requests."""
    tree = Path(json.loads((lab.state / "lab.json").read_text())["tree"]) / "first"
    paths = re.findall(r"(?m) GET /(\S+\.deb) 200$", "\n".join(requests))
    return sum((tree / unquote(path)).stat().st_size for path in paths)


def items_of(plan, node, *kinds):
    groups = (group for group in plan["groups"] if node in group["hosts"])
    own = (item for group in groups for item in group["items"] if node in (item["only_on"] or [node]))
    return [item for item in own if item["kind"] in kinds]


def subjects(plan, node, *kinds):
    return {item["subject"] for item in items_of(plan, node, *kinds)}


def differences(site, plan, node, before, after):
    """By topic, what was planned and not done, and what was done and not planned."""
    of_packages = items_of(plan, node, "install", "replace", "remove")
    moved = {
        (name, before.packages.get(name), after.packages.get(name)) for name in {*before.packages, *after.packages}
    }
    again = re.findall(r"(?m) upgrade ([^:\s]+):\S+ (\S+) \2$", "\n".join(after.log[len(before.log) :]))
    has_rebooted = before.boot_id != after.boot_id
    written = {path for path, checksum in after.files.items() if before.files.get(path) != checksum}
    pairs = {
        "packages": (
            {(item["subject"], item["from"], item["to"]) for item in of_packages},
            {step for step in moved if step[1] != step[2]} | {(name, at, at) for name, at in again},
        ),
        "reboot": ({bool(items_of(plan, node, "reboot"))}, {has_rebooted}),
        "mounts": (subjects(plan, node, "mount"), after.mounts - before.mounts),
        "unmounts": (subjects(plan, node, "unmount"), before.mounts - after.mounts),
        "our files": (subjects(plan, node, "file") & set(after.files), written),
        "deleted files": (subjects(plan, node, "delete"), set(before.files) - set(after.files)),
    }
    starts, started = subjects(plan, node, "start"), set(after.services) - set(before.services)
    if has_rebooted:
        # The boot restarts every service, and starts those that came with the new packages.
        came_with_packages = _units_of(site, node, {item["subject"] for item in of_packages if not item["from"]})
        pairs["starts"] = (starts, (starts & set(after.services)) | (started - came_with_packages))
    else:
        restarted = {unit for unit, run in before.services.items() if after.services.get(unit, run) != run}
        pairs["starts"] = (starts, started)
        pairs["restarts"] = (subjects(plan, node, "restart"), restarted)
        pairs["stops"] = (subjects(plan, node, "stop"), set(before.services) - set(after.services))
        pairs["reload"] = ({bool(items_of(plan, node, "reload"))}, {after.reloads > before.reloads})
    return {
        topic: {"not done": planned - done, "not planned": done - planned}
        for topic, (planned, done) in pairs.items()
        if planned != done
    }


def _units_of(site, node, packages):
    listing = site.lab.sh(node, f"dpkg-query --listfiles {' '.join(packages)}") if packages else ""
    return set(re.findall(r"(?m)/systemd/system/([^/]+\.service)$", listing))


def keeps_order(plan, after):
    """Whether each batch has booted only after all of the one before it."""
    times = [[after[node].booted_s for node in batch["hosts"]] for batch in plan["order"]]
    return all(max(earlier) < min(later) for earlier, later in itertools.pairwise(times))
