"""DCGM and its exporter. From 4.7, the core is split into packages whose names have another stem."""

from .deb import Content, Package
from .parts import exactly, program, unit, upstream

STEM = "datacenter-gpu-manager"
RELEASES = ("1:4.4.1-1", "1:4.5.3-1", "1:4.7.1-2")
#: The last one's build number is invented.
EXPORTERS = ("4.8.2-1", "4.9.0.4101-1")


def packages() -> list[Package]:
    old = Package(STEM, "1:3.3.9", files={"/usr/bin/dcgmi": program("dcgm", "dcgmi", "3.3.9")})
    return [old, *(item for version in RELEASES for item in _release(version)), *map(_exporter, EXPORTERS)]


def _release(version: str) -> list[Package]:
    """No script enables or starts the unit."""
    parts: dict[str, dict[str, Content]] = {
        "dcgmi": {"/usr/bin/dcgmi": program("dcgm", "dcgmi", upstream(version))},
        "nv-hostengine": {
            "/usr/bin/nv-hostengine": program("dcgm", "engine"),
            **unit("nvidia-dcgm", "/usr/bin/nv-hostengine --service-account nvidia-dcgm"),
        },
    }
    core = Package(f"{STEM}-4-core", version, fields={"Conflicts": STEM, "Replaces": STEM})
    split = [Package(name, version, [], files) for name, files in parts.items()] if version >= "1:4.7" else []
    core.depends = exactly(version, *(item.name for item in split))
    core.files = {} if split else parts["dcgmi"] | parts["nv-hostengine"]
    for item in split:
        item.fields = {"Replaces": f"{core.name} (<< 1:4.7)"}
    if not split:
        core.fields = {**core.fields, "Replaces": f"{STEM}, dcgmi, nv-hostengine"}
    names = ("cuda12", "cuda13", "proprietary", "proprietary-cuda12", "proprietary-cuda13")
    return [core, *split, *(Package(f"{STEM}-4-{name}", version, exactly(version, core.name)) for name in names)]


def _exporter(version: str) -> Package:
    needs = "Wants=nvidia-dcgm.service\nAfter=nvidia-dcgm.service\n"
    files = {
        "/usr/bin/dcgm-exporter": program("dcgm", "exporter"),
        **unit(
            "nvidia-dcgm-exporter", "/usr/bin/dcgm-exporter -f /etc/dcgm-exporter/default-counters.csv", needs=needs
        ),
    }
    return Package(f"{STEM}-exporter", version, [f"{STEM}-4-core (>= 4)"], files)
