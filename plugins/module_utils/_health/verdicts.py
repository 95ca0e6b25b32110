"""Turns a verdict on each device into as few findings as will tell them apart."""

from __future__ import annotations

from typing import Callable, Mapping, NamedTuple, Optional, Sequence

from .._core.findings import Finding, Run, Status, finding, measured
from .._probes.nvidia_smi.gpu import Gpu, Info
from .._probes.nvidia_smi.names import label

Figures = Mapping[str, Optional[float]]


class Device(NamedTuple):
    #: Unlike an index, it stays the same when another device comes or goes.
    address: str
    figures: Figures


class Verdict(NamedTuple):
    status: Status
    expected: str = ""
    found: str = ""
    remedy: str = ""
    next_run: Run | None = None


def skip(reason: str) -> Verdict:
    return Verdict("skip", found=reason)


NOT_REPORTED = skip("not reported")


def fold(check: str, kind: str, verdicts: Mapping[str, Verdict], devices: Mapping[str, Device]) -> list[Finding]:
    """Both mappings are by the device's label, and `kind` names them all. A pass is given only if none is at fault.

    The figures of the devices that have no finding of their own go with the first finding.
    """

    def with_figures(item: Finding, names: Sequence[str]) -> Finding:
        chosen = [devices[name] for name in names]
        return measured(item, dict(chosen), [device.address for device in chosen])

    groups: dict[Verdict, list[str]] = {}
    for name, verdict in verdicts.items():
        groups.setdefault(verdict, []).append(name)
    found = []
    for verdict, names in groups.items():
        if verdict.status == "pass":
            continue
        if len(names) == len(verdicts) and (len(names) > 1 or verdict.status == "skip"):
            subjects = {kind if verdict.status == "skip" else f"all {kind}": names}
        else:
            subjects = {name: [name] for name in names}
        for subject, members in subjects.items():
            found.append(with_figures(finding(check, verdict.status, subject, *verdict[1:]), members))
    passes = [verdict for verdict in groups if verdict.status == "pass"]
    if passes and all(item["status"] == "skip" for item in found):
        expected, seen = (", ".join(dict.fromkeys(texts)) for texts in zip(*(verdict[1:3] for verdict in passes)))
        found.insert(0, finding(check, "pass", kind, expected, seen))
    if passes:
        found[0] = measured(found[0], dict(devices[name] for verdict in passes for name in groups[verdict]))
    return found


def each_gpu(
    check: str, smi: Info, check_gpu: Callable[[Gpu], Verdict], measure: Callable[[Gpu], Figures] | None = None
) -> list[Finding]:
    """A GPU that is lost, or a tool that lists none, has a failing finding of its own among the driver's."""
    if not smi["gpus"]:
        return [finding(check, "skip", "GPUs", found=f"nvidia-smi listed no GPU ({smi['status']})")]
    verdicts = {label(gpu): skip("it is lost") if gpu["lost"] else check_gpu(gpu) for gpu in smi["gpus"]}
    devices = {
        label(gpu): Device(gpu["pci_address"] or label(gpu), measure(gpu) if measure and not gpu["lost"] else {})
        for gpu in smi["gpus"]
    }
    return fold(check, "GPUs", verdicts, devices)
