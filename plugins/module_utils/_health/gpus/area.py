"""The GPUs and their NVLinks, checked from what nvidia-smi has already said."""

from __future__ import annotations

from ..._gpu import declaration, values
from ..._probes.nvidia_smi.gpu import Gpu
from ..model import Context, Facts, GpuFacts, HealthResult
from . import errors, identity, nvlink, nvlink_fabric, speed, thermal
from .neighbours import Declared


def examine(context: Context) -> HealthResult:
    smi, settings = context.smi, context.settings
    facts, declared = Facts(), _declared(context)
    if smi["gpus"]:
        facts["gpus"] = [_facts(gpu) for gpu in smi["gpus"]]
    if smi["topology"]:
        facts["topology"] = smi["topology"]
    findings = [
        *identity.verify(smi, settings.hardware),
        *errors.verify(context),
        *thermal.verify(context, declared),
        *speed.verify(context, declared),
        *nvlink.verify(context.node, smi, settings.hardware, context.is_virtual),
        *nvlink_fabric.verify(smi),
    ]
    return HealthResult(findings, facts)


def _declared(context: Context) -> Declared:
    """The inventory's settings, over those that an earlier run or a site's own task has stored on the node."""
    given = declaration.build(context.settings.gpu_settings, values.SETTINGS, {}, ())
    wanted = declaration.load(declaration.SETTINGS).updated(given)
    return {gpu["index"]: wanted.of(gpu["pci_address"] or "", gpu["uuid"] or "") for gpu in context.smi["gpus"]}


def _facts(gpu: Gpu) -> GpuFacts:
    return GpuFacts(
        index=gpu["index"],
        name=gpu["name"],
        pci_address=gpu["pci_address"],
        uuid=gpu["uuid"],
        serial=gpu["serial"],
        vbios=gpu["vbios_version"],
        memory_mib=gpu["memory_total_mib"],
        temperature_c=gpu["temperature_c"],
    )
