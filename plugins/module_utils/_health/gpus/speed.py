"""Is a GPU set up to be slower than its neighbours? A job across GPUs runs at the pace of the slowest.

These only warn: the GPU works, and someone may have meant it. What the site has declared is no finding.
"""

from __future__ import annotations

from typing import Any, Callable, NamedTuple, Sequence

from ..._core.findings import Finding
from ..._probes.nvidia_smi.gpu import Gpu
from ..model import Context
from ..verdicts import NOT_REPORTED, Verdict, each_gpu, skip
from .neighbours import Declared, best, commonest, same_board, same_model, same_settings

#: Two healthy cards of one kind can differ by a step or two of their clocks.
_LEAST_OF_NEIGHBOUR = 0.97
_FIRMWARE = "Compare its VBIOS with the others' in `nvidia-smi -q`, and have the vendor make them alike."
_BMC = "Something outside the operating system caps it. Check the BMC's power limit and the power cables."
_DECLARE = "Give it the others' value with gpu_settings_{}, or declare its own in gpu_settings_overrides."
_COMPARE = "Compare it with another GPU in `nvidia-smi -q`, and set them alike."


class _Figure(NamedTuple):
    title: str
    unit: str
    read: Callable[[Gpu], float | None]
    remedy: str
    #: Its factory value, where it can be set.
    default: Callable[[Gpu], float | None] = lambda _gpu: None


_MODULE_POWER = _Figure("module power limit", "W", lambda gpu: gpu["module_power_limit_w"], _BMC)
_MAX_CLOCKS = (
    _Figure("maximum SM clock", "MHz", lambda gpu: gpu["sm_clock_max_mhz"], _FIRMWARE),
    _Figure("maximum memory clock", "MHz", lambda gpu: gpu["memory_clock_max_mhz"], _FIRMWARE),
)
_APPLICATION_CLOCKS = (
    _Figure(
        "application memory clock",
        "MHz",
        lambda gpu: gpu["application_memory_clock_mhz"],
        _DECLARE.format("application_clocks"),
        lambda gpu: gpu["application_memory_clock_default_mhz"],
    ),
    _Figure(
        "application graphics clock",
        "MHz",
        lambda gpu: gpu["application_graphics_clock_mhz"],
        _DECLARE.format("application_clocks"),
        lambda gpu: gpu["application_graphics_clock_default_mhz"],
    ),
)
_BAR1 = _Figure("BAR1 size", "MiB", lambda gpu: gpu["bar1_total_mib"], "Check Resizable BAR in the BIOS.")
#: By nvidia-smi's name: how to read it, and its fastest value, where one is known.
_MODES: dict[str, tuple[Callable[[Gpu], Any], Any]] = {
    "c2c_mode": (lambda gpu: gpu["c2c_enabled"], True),
    "gpu_operation_mode": (lambda gpu: gpu["operation_mode"], "All On"),
    "dram_encryption_mode": (lambda gpu: gpu["dram_encryption_enabled"], False),
    "addressing_mode": (lambda gpu: gpu["addressing_mode"], "ATS"),
    "sparse_operation_mode": (lambda gpu: gpu["sparse_operation_enabled"], None),
}


def verify(context: Context, declared: Declared) -> list[Finding]:
    smi = context.smi

    def each(check: str, compare: Callable[[Gpu, Sequence[Gpu], Declared], list[Verdict]]) -> list[Finding]:
        def verdict(gpu: Gpu) -> Verdict:
            if len(same_model(gpu, smi["gpus"])) < 2:
                return skip("there is no other GPU of its model")
            return _joined(compare(gpu, smi["gpus"], declared))

        return each_gpu(check, smi, verdict)

    return [*each("gpu.power", _power), *each("gpu.clocks", _clocks), *each("gpu.mode", _modes)]


def _joined(verdicts: Sequence[Verdict]) -> Verdict:
    behind = [verdict for verdict in verdicts if verdict.status == "warn"]
    if behind:
        expected, found = ", ".join(item.expected for item in behind), ", ".join(item.found for item in behind)
        return Verdict("warn", f"{expected}, like the node's other GPUs", found, behind[0].remedy)
    if any(verdict.status == "pass" for verdict in verdicts):
        return Verdict("pass", "alike on each, or as declared", "it is")
    return NOT_REPORTED


def _compare(gpu: Gpu, gpus: Sequence[Gpu], figure: _Figure, declared: float | None = None) -> Verdict:
    own, default = figure.read(gpu), figure.default(gpu)
    if not own:
        return NOT_REPORTED
    # As it left the factory, a card is held only to the same maker's.
    alike = gpus if default and own < default else same_board(gpu, gpus)
    values = sorted(filter(None, map(figure.read, alike)), reverse=True)
    # One GPU that was raised over its factory value does not make the others slow.
    wanted = max(commonest(values), min(values[0], best(alike, figure.default) or values[0]))
    if own >= min(wanted, declared or wanted) * _LEAST_OF_NEIGHBOUR:
        return Verdict("pass")
    title, unit = figure.title, figure.unit
    return Verdict("warn", f"{title} {wanted:g} {unit}", f"{title} {own:g} {unit}", figure.remedy)


def _power(gpu: Gpu, gpus: Sequence[Gpu], declared: Declared) -> list[Verdict]:
    watts = declared.get(gpu["index"], {}).get("power_limit")
    if isinstance(watts, str):
        watts = {"min": gpu["power_limit_min_w"], "max": gpu["power_limit_max_w"]}.get(watts)
    is_capped = (gpu["power_limit_requested_w"] or 0) > (gpu["power_limit_w"] or 0)
    remedy = _BMC if is_capped else _DECLARE.format("power_limit")
    limit = _Figure(
        "power limit", "W", lambda one: one["power_limit_w"], remedy, lambda one: one["power_limit_default_w"]
    )
    alike = same_settings(gpu, gpus, declared, "power_limit")
    return [_compare(gpu, alike, limit, watts), _compare(gpu, alike, _MODULE_POWER)]


def _clocks(gpu: Gpu, gpus: Sequence[Gpu], declared: Declared) -> list[Verdict]:
    given = declared.get(gpu["index"], {}).get("application_clocks")
    pair = given if isinstance(given, list) else [None, None]
    alike = same_settings(gpu, gpus, declared, "application_clocks", "locked_clocks", "locked_memory_clocks")
    return [
        *(_compare(gpu, gpus, figure) for figure in _MAX_CLOCKS),
        *(_compare(gpu, alike, figure, megahertz) for figure, megahertz in zip(_APPLICATION_CLOCKS, pair)),
    ]


def _modes(gpu: Gpu, gpus: Sequence[Gpu], declared: Declared) -> list[Verdict]:
    verdicts = [_mode(gpu, same_board(gpu, gpus), name, *how, _COMPARE) for name, how in _MODES.items()]
    if declared.get(gpu["index"], {}).get("persistence") is not False:
        remedy = _DECLARE.format("persistence")
        alike = same_settings(gpu, gpus, declared, "persistence")
        verdicts.append(_mode(gpu, alike, "persistence_mode", lambda one: one["persistence_enabled"], True, remedy))
    # A window that covers the whole memory is large enough.
    if (gpu["bar1_total_mib"] or 0) < (gpu["memory_total_mib"] or 0):
        verdicts.append(_compare(gpu, gpus, _BAR1))
    return verdicts


def _mode(gpu: Gpu, gpus: Sequence[Gpu], name: str, read: Callable[[Gpu], Any], fastest: Any, remedy: str) -> Verdict:
    own, values = read(gpu), [value for value in map(read, gpus) if value is not None]
    if own is None:
        return NOT_REPORTED
    wanted = fastest if fastest in values else commonest(values)
    expected, found = ({True: "Enabled", False: "Disabled"}.get(value, value) for value in (wanted, own))
    return Verdict("pass" if own == wanted else "warn", f"{name} {expected}", f"{name} {found}", remedy)
