"""The CUDA toolkits, cuDNN and NCCL."""

from __future__ import annotations

from typing import Any

from ...module_utils._core.findings import SITES_OWN, Finding, finding
from ...module_utils._probes.libraries import NCCL_CONF
from .._core import values
from .._stack import extra_packages, package_sets
from .model import STACK, Component, Context, Gate, Part, Step


def _path_or_none(value: Any) -> str:
    path = values.text(value)
    if path != values.NONE and not path.startswith("/"):
        raise ValueError("an absolute path, or none")
    return path


def plan(context: Context) -> Part:
    stack, settings = context.stack, context.settings
    arguments = {
        "is_ours": stack.manages("cuda") and bool(stack.cuda or stack.cuda_absent),
        "toolkits": list(map(values.cuda_minor, stack.cuda)),
        "module_dir": None if settings["cuda_module_dir"] == values.NONE else settings["cuda_module_dir"],
        "running_programs": context.running_programs or "ignore",
    }
    return Part(arguments, package_sets.libraries(stack, settings, context.node), _nccl_conf_blockers(context))


def _nccl_conf_blockers(context: Context) -> list[Finding]:
    is_applied = context.is_gpu_node and not context.is_for_lock and context.role in (None, "nccl", "preflight")
    is_written = is_applied and (context.stack.nccl is not None or context.settings["nccl_settings"])
    obstacle = context.node.nccl_conf_obstacle
    return [finding(SITES_OWN, "fail", NCCL_CONF, found=obstacle)] if obstacle and is_written else []


COMPONENT = Component(
    "cuda",
    roles=("cuda", "cudnn", "nccl"),
    converters={
        "cuda_default_version": values.cuda_version,
        "cuda_module_dir": _path_or_none,
        "cudnn_version": values.version_or_none,
        "nccl_version": values.version_or_none,
        "nccl_settings": values.environment_lines,
        "cuda_extra_packages": extra_packages.read,
        "cudnn_extra_packages": extra_packages.read,
        "nccl_extra_packages": extra_packages.read,
    },
    modules={"cuda_environment": "cuda", "nccl_conf": "nccl"},
    plan=plan,
    steps=(
        Step("cuda_packages", cures=("cuda.version", "host.holds"), gates=Gate.FORWARD),
        Step("cuda_files", cures=("cuda.version",)),
        Step("cuda_environment", cures=("cuda.version",), gates=Gate.FORWARD),
        Step("cudnn_packages", cures=("cudnn.version", "host.holds"), gates=Gate.FORWARD),
        Step("cudnn_files", cures=("cudnn.version",)),
        Step("nccl_packages", cures=("nccl.version", "host.holds"), gates=Gate.FORWARD),
        Step("nccl_settings"),
    ),
    needs=(*STACK, "fabric"),
    is_for_gpu_nodes=True,
    is_for_clients=True,
)
