"""The two tuned profiles, as fitted to one node: their files, and the live values that show them to be in force.

They include none of tuned's own profiles, whose disk, swap and power settings differ from release to release.
"""

from __future__ import annotations

import glob
from dataclasses import dataclass, field
from typing import Mapping, Sequence

from .._core.files import HEADER, peek
from .._core.findings import Finding, Status, finding
from .._core.runner import which
from . import interfaces, paths, sysctl_files
from .settings import Settings
from .sysctl_files import Assignment
from .tuned import COMPUTE, ROCE, Tuned

#: As in tuned, ">" marks a floor, which never lowers the live value. In a vector it is the floor of the last number.
_COMPUTE_SYSCTL = {
    # It unmaps pages to see who touches them, which stalls processes that are already bound to their GPU's node.
    "kernel.numa_balancing": "0",
    # Every rank of a job connects to the first at once.
    "net.core.somaxconn": ">32768",
    "vm.max_map_count": ">262144",
}
_ROCE_SYSCTL = {
    "net.core.netdev_max_backlog": ">30000",
    "net.core.rmem_max": ">67108864",
    "net.core.wmem_max": ">67108864",
    "net.ipv4.tcp_rmem": ">67108864",
    "net.ipv4.tcp_wmem": ">67108864",
}
_QUEUE_LENGTH = ">10000"
_GOVERNOR = "performance"
SCRIPT = "queues.sh"
#: Every file that a profile of ours may have, under tuned's folder.
FILES = (f"{COMPUTE}/tuned.conf", f"{ROCE}/tuned.conf", f"{ROCE}/{SCRIPT}")


@dataclass(frozen=True)
class Value:
    """One setting of a profile. It is read from the files that match `pattern`, or else is `interface`'s channels."""

    name: str
    wanted: str
    pattern: str = ""
    interface: str = ""
    #: Whether a higher live value, or a higher last number of a vector, is to be kept.
    is_limit: bool = False

    def live(self) -> str:
        if self.interface:
            counts = interfaces.channels(self.interface)
            return str(counts[1]) if counts else ""
        # An offline CPU's files cannot be read, and a file that lists its choices marks the present one.
        texts = filter(None, map(sysctl_files.read, glob.glob(self.pattern)))
        return ", ".join(sorted({text.partition("[")[2].partition("]")[0] or text for text in texts}))

    def is_met_by(self, found: str) -> bool:
        if self.is_limit:
            return _last_number(found) >= _last_number(self.wanted)
        return sysctl_files.same(self.wanted, found)

    def is_exceeded_by(self, found: str) -> bool:
        return _last_number(found) > _last_number(self.wanted)

    def __str__(self) -> str:
        return self.wanted.replace(">", "at least ")


def _last_number(text: str) -> int:
    last = text.lstrip(">").rpartition(" ")[2]
    return int(last) if last.isascii() and last.isdigit() else -1


@dataclass
class Profile:
    name: str
    #: By their path under tuned's folder.
    files: dict[str, str] = field(default_factory=dict)
    values: list[Value] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    interfaces: list[str] = field(default_factory=list)

    def unmet(self) -> list[tuple[Value, str]]:
        readings = ((value, value.live()) for value in self.values)
        return [(value, found) for value, found in readings if not value.is_met_by(found)]


def fit(settings: Settings, tuned: Tuned, reapplied: Mapping[str, Assignment], earlier: Sequence[str]) -> Profile:
    """`earlier` holds the interfaces that the profile had last time."""
    names = [] if settings.profile == "compute" else settings.interfaces or interfaces.fast_roce(earlier)
    fitter = _Fitter(settings, reapplied, Profile(ROCE if names or settings.profile == "roce" else COMPUTE))
    sections = {"sysctl": fitter.sysctl(_COMPUTE_SYSCTL), "sysfs": fitter.governor(), "vm": fitter.hugepages()}
    profile = fitter.profile
    profile.files[f"{COMPUTE}/tuned.conf"] = _render({"main": {"summary": "A GPU compute node"}, **sections})
    if profile.name == ROCE:
        queues = fitter.queues(names)
        main = {"summary": "A GPU compute node on RoCE of 25 Gb/s or more", "include": COMPUTE}
        sections = {"main": main, "sysctl": fitter.sysctl(_ROCE_SYSCTL)}
        if tuned.tunes_queues:
            # Dynamic tuning, which is on by default before 2.22, sets an idle link to 100 Mb/s.
            net = {"type": "net", "dynamic": "false"}
            sections.update({f"net_{name}": {**net, "devices": name, **options} for name, options in queues.items()})
        elif queues:
            sections["script"] = {"script": f"${{i:PROFILE_DIR}}/{SCRIPT}"}
            profile.files[f"{ROCE}/{SCRIPT}"] = _script(queues)
        profile.files[f"{ROCE}/tuned.conf"] = _render(sections)
    if not names and (settings.queue_length or settings.channels or settings.profile == "roce"):
        remedy = "Name the interfaces in tuning_interfaces."
        fitter.report("warn", "RoCE interfaces", "one of 25 Gb/s or more, with a link", "none", remedy)
    return profile


@dataclass
class _Fitter:
    """Each method gives the options of a section, and leaves out what this node lacks or what a file owns."""

    settings: Settings
    reapplied: Mapping[str, Assignment]
    profile: Profile

    def report(self, status: Status, subject: str, expected: str, found: str, remedy: str) -> None:
        self.profile.findings.append(finding("tuning.profile", status, subject, expected, found, remedy))

    def sysctl(self, defaults: Mapping[str, str]) -> dict[str, str]:
        options = {}
        for key, wanted in defaults.items():
            found, owner = sysctl_files.live(key), self.reapplied.get(key)
            if found is None or key in self.settings.sysctl:
                continue
            value = Value(key, wanted, sysctl_files.path(key), is_limit=wanted.startswith(">"))
            if not owner:
                # tuned compares single numbers only.
                first = found.split()[:-1]
                options[key] = " ".join([*first, str(max(map(_last_number, (found, wanted))))]) if first else wanted
                self.profile.values.append(value)
            elif not value.is_met_by(owner.value):
                remedy = f"Take it out of that file, or accept it with tuning_sysctl: {{{key}: null}}."
                self.report(
                    "warn", key, str(value), f"{key} is overridden by {owner.file}, which sets {owner.value}", remedy
                )
        return options

    def governor(self) -> dict[str, str]:
        """Not by the cpu plugin, which also takes over the CPUs' latency, and warns where it lacks an Intel tool."""
        wanted, policies = self.settings.governor or _GOVERNOR, f"{paths.SYSFS}/devices/system/cpu/cpufreq/policy*"
        offered = {name for path in glob.glob(f"{policies}/scaling_available_governors") for name in peek(path).split()}
        if wanted in offered:
            self.profile.values.append(Value("CPU governor", wanted, f"{policies}/scaling_governor"))
            return {f"{policies}/scaling_governor": wanted}
        if self.settings.governor not in (None, "none"):
            found = (
                f"this node offers {', '.join(sorted(offered))}" if offered else "this node has no frequency scaling"
            )
            self.report("fail" if offered else "warn", "CPU governor", wanted, found, "Change tuning_cpu_governor.")
        return {}

    def hugepages(self) -> dict[str, str]:
        wanted = self.settings.transparent_hugepages
        if not wanted:
            return {}
        value = Value("transparent huge pages", wanted, f"{paths.SYSFS}/kernel/mm/transparent_hugepage/enabled")
        found = value.live()
        if not found:
            self.report("warn", value.name, wanted, "this kernel has none", "Unset tuning_transparent_hugepages.")
        elif "transparent_hugepage=" not in peek(paths.COMMAND_LINE):
            self.profile.values.append(value)
            return {"transparent_hugepages": wanted}
        elif found != wanted:
            problem = f"{found}: tuned gives way to transparent_hugepage= on the kernel's command line"
            self.report("fail", value.name, wanted, problem, "Take it out of GRUB's settings, or out of the inventory.")
        return {}

    def queues(self, names: Sequence[str]) -> dict[str, dict[str, str]]:
        length, found = str(self.settings.queue_length or _QUEUE_LENGTH), {}
        for name in names:
            if not interfaces.is_physical(name):
                remedy = "Correct tuning_interfaces. For a bond or a VLAN, name the ports under it."
                self.report("fail", name, "a physical interface", "none of that name", remedy)
                continue
            queue = Value(f"queue length of {name}", length, interfaces.queue_path(name), is_limit=">" in length)
            self.profile.values.append(queue)
            self.profile.interfaces.append(name)
            found[name] = {"txqueuelen": length, **self._channels(name)}
        return found

    def _channels(self, name: str) -> dict[str, str]:
        wanted, subject = self.settings.channels, f"channels of {name}"
        if not wanted:
            return {}
        # ethtool comes with tuned, so check mode may be without it.
        counts = interfaces.channels(name) if which("ethtool") else (wanted, 0)
        if not counts:
            self.report("warn", subject, str(wanted), "ethtool shows no combined channels", "Unset tuning_channels.")
            return {}
        if wanted > counts[0]:
            self.report("warn", subject, str(wanted), f"it gets its maximum, {counts[0]}", "Lower tuning_channels.")
        count = min(wanted, counts[0])
        self.profile.values.append(Value(subject, str(count), interface=name))
        return {"channels": f"combined {count}"}


def _render(sections: Mapping[str, Mapping[str, str]]) -> str:
    blocks = (
        "".join([f"\n[{name}]\n", *(f"{option}={value}\n" for option, value in options.items())])
        for name, options in sections.items()
        if options
    )
    return "".join([f"# {HEADER}\n", *blocks])


def _script(queues: Mapping[str, Mapping[str, str]]) -> str:
    """For a tuned whose net plugin has neither option."""
    lines = ["#!/bin/sh", f"# {HEADER}", '[ "$1" = start ] || exit 0']
    for name, options in queues.items():
        length, path = options["txqueuelen"], interfaces.queue_path(name)
        test = "-ge" if ">" in length else "-eq"
        lines.append(f'[ "$(cat {path})" {test} {length.lstrip(">")} ] || echo {length.lstrip(">")} >{path}')
        if "channels" in options:
            present = f"$(ethtool -l {name} | awk '/^Combined:/ {{ count = $2 }} END {{ print count }}')"
            lines.append(
                f'[ "combined {present}" = "{options["channels"]}" ] || ethtool -L {name} {options["channels"]}'
            )
    return "".join(f"{line}\n" for line in lines)
