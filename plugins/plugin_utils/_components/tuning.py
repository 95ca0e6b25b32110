"""The host's tuning."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from ...module_utils._core.fields import by_name
from ...module_utils._core.findings import Finding, finding
from ...module_utils._tuning import settings as tuning
from ...module_utils._tuning.sysctl import HUGEPAGES
from .._core import values
from .._core.refusal import refusal
from .._core.values import NONE, Settings
from .model import Component, Context, Part, Step


def _channels(value: Any) -> int:
    """Also as tuned and ethtool spell it."""
    try:
        return values.between(1, 4096)(str(value).strip().lower().removeprefix("combined").strip())
    except ValueError:
        raise ValueError("a number of combined channels, such as 16") from None


def _governor(value: Any) -> str:
    return values.NONE if str(value).lower() == "false" else tuning.governor_name(values.text(value).lower())


_CONVERTERS: values.Converters = {
    **values.of_fields(tuning.Settings, "tuning"),
    "tuning_profile": values.one_of(
        ("auto", "compute", "roce", values.NONE),
        {"false": values.NONE, "off": values.NONE, "gpufleet-compute": "compute", "gpufleet-roce": "roce"},
    ),
    "tuning_cpu_governor": _governor,
    "tuning_transparent_hugepages": values.one_of(("always", "madvise", "never")),
    "tuning_interfaces": lambda value: tuning.interface_names(values.words(value)),
    "tuning_channels": _channels,
    "tuning_sysctl": lambda value: tuning.sysctl_values(values.mapping(value)),
    "tuning_limits": lambda value: tuning.limit_values(values.mapping(value)),
    # In these two, false may be a bare `off` or may mean "do nothing", so it is refused.
    "tuning_acs": values.one_of(("check", "disable", "ignore"), {"disabled": "disable"}),
    "tuning_iommu": values.one_of(("passthrough", "off"), {"pt": "passthrough"}),
}


#: Variables that are another way to write a key of tuning_sysctl.
_KEYS = {"tuning_numa_balancing": "kernel.numa_balancing", "tuning_hugepages": HUGEPAGES}


def plan(context: Context) -> Part:
    settings = context.settings
    is_applied = context.is_gpu_node or context.role == "tuning"
    is_enabled = is_applied if settings["tuning_enabled"] is None else settings["tuning_enabled"]
    is_enabled = is_enabled and not context.is_only_a_client
    # Turned off, the role asks for nothing, which reverts what it did.
    wanted = _wanted(settings) if is_enabled else tuning.Settings(profile=NONE, limits={"nofile": None})
    acs, iommu = (settings["tuning_acs"], settings["tuning_iommu"]) if is_enabled else ("ignore", None)
    sets = context.tools("tuning", ["tuned"]) if wanted.profile != NONE else {}
    arguments = {
        **asdict(wanted),
        "acs": acs,
        "iommu": iommu,
        # A pending reboot may have been asked for by an option that has since left the inventory.
        "prepares": bool(sets or acs == "disable" or iommu or context.node.reboot_requests),
        "activates": is_applied or settings["tuning_enabled"] is not None,
    }
    return Part(arguments, sets, list(_contradictions(context, wanted)) if is_enabled else [])


def _wanted(settings: Settings) -> tuning.Settings:
    """Each field has the value of the setting tuning_FIELD, so a new one needs no line here."""
    named = {key: str(int(settings[name])) for name, key in _KEYS.items() if settings[name] is not None}
    derived = {"governor": settings["tuning_cpu_governor"], "sysctl": {**settings["tuning_sysctl"], **named}}
    return tuning.Settings(**by_name(tuning.Settings, settings, "tuning_") | derived)


def _contradictions(context: Context, wanted: tuning.Settings) -> Iterator[Finding]:
    settings = context.settings
    for name, key in _KEYS.items():
        if settings["tuning_sysctl"].get(key, wanted.sysctl.get(key)) != wanted.sysctl.get(key):
            yield refusal(name, "one value", f"tuning_sysctl has another for {key}", "Remove one of the two.")
    for name in wanted.for_the_profile():
        if wanted.profile == NONE or (wanted.profile == "compute" and name in tuning.FOR_ROCE):
            found = f"it does nothing with tuning_profile: {wanted.profile}"
            yield finding("settings", "warn", name, "", found, "Unset it, or change tuning_profile.")
    if settings["tuning_iommu"] and context.node.os.architecture != "x86_64":
        remedy = "Unset it for this node: the kernel options are those of Intel and AMD."
        yield refusal("tuning_iommu", "an x86_64 node", context.node.os.architecture, remedy)


COMPONENT = Component(
    "tuning",
    roles=("tuning",),
    converters=_CONVERTERS,
    modules={"tuning_preparation": "tuning", "host_tuning": "tuning"},
    plan=plan,
    steps=(
        Step("tuning_preparation", cures=("pcie.acs",)),
        Step("tuning_packages"),
        Step("tuning_host", cures=("pcie.acs",)),
    ),
    optional_roles={"tuning": lambda plan: plan["tuning"]["prepares"] or plan["tuning"]["activates"]},
)
