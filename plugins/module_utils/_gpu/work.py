"""The changes that a declaration calls for, worked out for every GPU before the first is made."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import Callable, Sequence

from .._core.errors import GpufleetError
from .._core.files import Changes
from .._core.findings import Finding, pending
from .._core.plan_items import Item
from .._probes.nvidia_smi.properties import Gpu, Smi
from .declaration import Declaration

COMPONENT = "gpu_settings"
#: From the strings of nvidia-smi 535.
_REFUSAL = re.compile(r"not supported|Treating as warning|Unable to|Failed to|does not have permission", re.IGNORECASE)


class StuckError(Exception):
    """The GPU has accepted a change that something keeps from taking effect."""

    def __init__(self, reason: str, remedy: str, is_new: bool) -> None:
        super().__init__(reason)
        self.reason, self.remedy, self.is_new = reason, remedy, is_new


@dataclass(frozen=True)
class Step:
    gpu: Gpu
    what: str
    before: str
    after: str
    apply: Callable[[], None]
    #: It changes how fast a job runs, and nothing else.
    only_speed: bool = False
    #: Runs in check mode in place of `apply`, and raises StuckError if that is known to.
    dry_run: Callable[[], None] = lambda: None


@dataclass
class Work:
    steps: list[Step] = field(default_factory=list)
    #: What the GPUs cannot do.
    problems: list[str] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)

    def do(self, changes: Changes, reason_to_wait: Callable[[Step], str | None]) -> bool:
        """Takes the steps for which `reason_to_wait` returns nothing. True if none is left."""
        waiting: dict[tuple[str, str, str], list[str]] = {}
        for step in self.steps:
            reason, remedy, has_changed = reason_to_wait(step), "Run site.yml again when the node is idle.", False
            if not reason:
                try:
                    (step.dry_run if changes.check_mode else step.apply)()
                    has_changed = True
                except StuckError as stuck:
                    reason, remedy, has_changed = stuck.reason, stuck.remedy, stuck.is_new
            if has_changed:
                changes.note(
                    f"{step.gpu}: {step.what}",
                    step.before,
                    f"{step.after} (pending)" if reason else step.after,
                    act=None,
                )
                changes.plan(Item("reconfigure", f"{step.what} of {step.gpu}", step.before, step.after))
            if reason:
                work = f"set {step.what} to {step.after} (now {step.before})"
                waiting.setdefault((work, reason, remedy), []).append(step.gpu.address)
        for (work, reason, remedy), addresses in waiting.items():
            changes.findings.append(pending(COMPONENT, f"{work} on {', '.join(addresses)}", reason, remedy))
        return not waiting


@dataclass(frozen=True)
class Kind:
    """Settings, or MIG."""

    name: str
    title: str
    #: The properties to ask nvidia-smi for.
    fields: Callable[[Sequence[Declaration]], list[str]]
    plan: Callable[[Smi, Sequence[Gpu], Declaration], Work]
    #: Runs once something has changed, or would have.
    afterwards: Callable[[Changes], None] = lambda changes: None


def change(smi: Smi, gpu: Gpu, doing: str, *arguments: str) -> str:
    """Returns what nvidia-smi printed. It exits with 0 after many refusals, so its output is searched too."""
    result = smi.run(*arguments, "-i", gpu.bus_id)
    if not result.ok or _REFUSAL.search(result.stdout + result.stderr):
        raise GpufleetError(f"Could not {doing} on {gpu}: {result.describe()}")
    return result.stdout


def absent(wanted: Declaration, gpus: Sequence[Gpu]) -> list[str]:
    known = {name for gpu in gpus for name in gpu.names}
    return [
        f"The driver has no GPU {name}. Correct the name, or list the GPU's address in gpufleet_ignored_gpus."
        for name in wanted.named()
        if name not in known
    ]
