"""The GPUs' settings, their MIG layout and their links in /dev."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from ...module_utils._core.findings import Finding
from ...module_utils._gpu import declaration, numbering
from ...module_utils._gpu import values as gpu
from ...module_utils._gpu.values import ALL, DEFAULT, SETTINGS
from ...module_utils._platform import versions
from .._core import values
from .._core.refusal import refusal
from .._core.values import NONE
from .model import Component, Context, Part, Step

#: What can be given for all GPUs, as gpu_settings_NAME, or for some in gpu_settings_overrides.
PER_GPU: dict[str, Callable[[Any], Any]] = {**gpu.SETTINGS, "mig": gpu.mig}


def _unset_if_empty(convert: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return lambda value: None if values.structure(value) in (None, "", [], {}) else convert(values.structure(value))


_OVERRIDE_KEYS = {"gpus": gpu.gpu_names, **{name: _unset_if_empty(convert) for name, convert in PER_GPU.items()}}


def _overrides(value: Any) -> list[dict[str, Any]]:
    value, entries = values.structure(value), []
    for item in [value] if value and isinstance(value, Mapping) else values.items(value or []):
        if not isinstance(item, Mapping) or "gpus" not in item or set(item) - {"gpus", *PER_GPU}:
            raise ValueError(f"a list of mappings, each with gpus and any of {', '.join(PER_GPU)}")
        entries.append({key: values.part(key, _OVERRIDE_KEYS[key], given) for key, given in item.items()})
    return entries


_CONVERTERS: values.Converters = {
    "gpu_udev_map": lambda value: gpu.link_map(values.structure(value)),
    "gpu_udev_cuda_device_order": values.one_of(("PCI_BUS_ID", "FASTEST_FIRST", NONE), {"false": NONE}),
    "gpu_settings_overrides": _overrides,
    **{f"gpu_settings_{name}": _unset_if_empty(convert) for name, convert in PER_GPU.items()},
}


#: From this branch on, nvidia-smi's application clocks read "Requested functionality has been deprecated".
_NO_APPLICATION_CLOCKS = 590

Entries = list[dict[str, Any]]


def plan(context: Context) -> Part:
    settings, on_node = context.settings, context.node.gpu_roles
    if not context.is_gpu_node or not context.node.gpus:
        return Part({"has_links": False, "settings": None, "mig": None, "mig_before_reboot": False})
    ignored = settings["gpufleet_ignored_gpus"] or []
    detected = numbering.detect(on_node.numbers, [gpu.address for gpu in context.node.gpus], ignored)
    numbers = numbering.with_map(detected, settings["gpu_udev_map"])
    by_number = {str(number): address for address, number in numbers.items()}
    general = {"gpus": [ALL], **{name: settings[f"gpu_settings_{name}"] for name in PER_GPU}}
    entries = [
        {**entry, "gpus": [by_number.get(name, name) for name in entry["gpus"]]}
        for entry in (general, *settings["gpu_settings_overrides"])
    ]
    wanted, layouts = _only(entries, {name: name for name in SETTINGS}), _only(entries, {"mig": "layout"})
    findings = list(_unknown_gpus(context, entries, {*detected, *ignored}))
    wants_links = settings["gpu_udev_links"] or settings["gpu_udev_cuda_device_order"] != NONE
    arguments = {
        "ignored": ignored,
        "has_links": bool(wants_links or on_node.numbers or on_node.has_device_order),
        # An empty list reverts what the node has stored. None skips the task.
        "settings": wanted if wanted or on_node.has_settings else None,
        "mig": layouts if layouts or on_node.has_mig_layout else None,
        "mig_before_reboot": bool(layouts and on_node.unrestored_mig),
    }
    return Part(arguments, findings=findings or list(_contradictions(context, entries)))


def _only(entries: Entries, options: Mapping[str, str]) -> Entries:
    """The entries with only the keys in `options`, renamed to the module's options."""
    chosen = (
        (entry["gpus"], {option: entry[name] for name, option in options.items() if entry.get(name) is not None})
        for entry in entries
    )
    return [{"gpus": gpus, **given} for gpus, given in chosen if given]


def _unknown_gpus(context: Context, entries: Entries, known: set[str]) -> Iterator[Finding]:
    """A GPU that the node has had and lost is no blocker, since that would stop the other nodes too."""
    named = {
        "gpu_udev_map": context.settings["gpu_udev_map"].values(),
        "gpu_settings_overrides": [name for entry in entries for name in entry["gpus"]],
    }
    for variable, names in named.items():
        unknown = [name for name in dict.fromkeys(names) if name not in (ALL, *known) and not name.startswith("GPU-")]
        if unknown:
            expected = f"GPUs of this node, which has {len(known)}: {', '.join(sorted(known))}"
            yield refusal(variable, expected, ", ".join(unknown))


def _contradictions(context: Context, entries: Entries) -> Iterator[Finding]:
    wanted = declaration.build(entries, PER_GPU, {}, ())
    resolved = [wanted.of(gpu.address) for gpu in context.node.gpus]
    each = [{name for name, value in given.items() if value != DEFAULT} for given in resolved]
    if any({"mig", "compute_mode"} <= names for names in each):
        expected, remedy = "default on a GPU with a MIG layout", "Set it for the other GPUs in gpu_settings_overrides."
        yield refusal("gpu_settings_compute_mode", expected, "another compute mode", remedy)
    branch = versions.numbers(context.stack.driver or "0")[0]
    if branch >= _NO_APPLICATION_CLOCKS and any("application_clocks" in names for names in each):
        expected, remedy = f"a driver before {_NO_APPLICATION_CLOCKS}", "Use gpu_settings_locked_clocks instead."
        found = f"driver {context.stack.driver}, which has no application clocks"
        yield refusal("gpu_settings_application_clocks", expected, found, remedy)


def has_mig(settings: values.Settings) -> bool:
    layouts = [settings["gpu_settings_mig"], *(item.get("mig") for item in settings["gpu_settings_overrides"])]
    return any(isinstance(layout, dict | list) and layout for layout in layouts)


def expected_count(context: Context) -> int:
    """A GPU that has left the bus is still expected."""
    return int((context.settings["gpufleet_hardware"] or {}).get("gpu_count") or len(context.node.gpus))


COMPONENT = Component(
    "gpu",
    roles=("gpu_settings", "gpu_udev"),
    converters=_CONVERTERS,
    modules={"gpu_links": "gpu_udev"},
    plan=plan,
    steps=(
        Step("gpu_settings_mig_stored"),
        Step("gpu_settings_mig"),
        Step("gpu_settings_values"),
        Step("gpu_udev_links"),
    ),
    is_for_gpu_nodes=True,
    optional_roles={
        "gpu_settings": lambda plan: plan["gpu"]["settings"] is not None or plan["gpu"]["mig"] is not None,
        "gpu_udev": lambda plan: plan["gpu"]["has_links"],
    },
)
