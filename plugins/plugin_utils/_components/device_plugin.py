"""NVIDIA's device plugin for Kubernetes."""

from __future__ import annotations

from typing import Any

from ...module_utils._containers import reference
from ...module_utils._core.errors import GpufleetError
from ...module_utils._core.fields import by_name
from ...module_utils._kubernetes import marks
from ...module_utils._kubernetes.device_plugin import Member
from .._catalog import gpus, releases
from .._core import values
from .._core.refusal import refusal
from .._core.values import NONE
from .._stack.rules import older
from . import gpu
from .model import STACK, Component, Context, Part, Run, Step


def _labels(value: Any) -> dict[str, str]:
    labels = {key: "" if item is None else values.word(item) for key, item in values.mapping(value).items()}
    marks.refuse_bad_labels(labels)
    return labels


def _taints(value: Any) -> list[str]:
    return [text for text in values.words(value) if marks.parse_taint(text)]


def plan(context: Context) -> Part:
    def setting(name: str) -> Any:
        return context.settings[f"k8s_device_plugin_{name}"]

    if not (context.is_gpu_node and setting("state")):
        return Part()
    member = {
        **by_name(Member, context.settings, "k8s_device_plugin_"),
        "state": "absent" if context.role == "uninstall" else setting("state"),
        "mig_strategy": setting("mig_strategy") or ("mixed" if gpu.has_mig(context.settings) else "none"),
        "replicas": setting("time_slices"),
        "runtime_class": None if setting("runtime_class") == NONE else setting("runtime_class"),
    }
    image, version, findings = setting("image"), setting("version"), []
    try:
        has_tag_or_digest = "@" in image or ":" in image.rpartition("/")[2]
        parsed = reference.parse(image if has_tag_or_digest else f"{image}:v{version}")
    except GpufleetError as error:
        return Part(findings=[refusal("k8s_device_plugin_image", "", error.problem, error.remedy)])
    member["image"] = str(parsed)
    shared = {"host": "drain_kubernetes_host", "kubeconfig": "drain_kubeconfig", "node": "drain_kubernetes_node"}
    arguments = {"member": member, **{name: setting(name) or context.settings[other] for name, other in shared.items()}}
    if member["state"] == "absent":
        return Part({**arguments, "gpus": 0})
    version = (parsed.tag or "").removeprefix("v") if has_tag_or_digest else version
    is_gb10 = any(model and model.name == "GB10" for model in map(gpus.model, context.stack.gpus))
    if is_gb10 and version[:2] == "0." and older(version, releases.DEVICE_PLUGIN_FOR_GB10):
        findings.append(
            refusal("k8s_device_plugin_version", f"{releases.DEVICE_PLUGIN_FOR_GB10} or later, for a GB10", version)
        )
    if member["mig_strategy"] == "none" and gpu.has_mig(context.settings):
        findings.append(refusal("k8s_device_plugin_mig_strategy", "single or mixed, on a node with MIG", "none"))
    if (
        not member["runtime_class"]
        and context.stack.installs("container_toolkit")
        and not context.settings["container_toolkit_set_as_default"]
    ):
        found, remedy = (
            "none, so the plugin would run under runc",
            "Set it to nvidia, or set container_toolkit_set_as_default: true.",
        )
        findings.append(refusal("k8s_device_plugin_runtime_class", "nvidia", found, remedy))
    return Part({**arguments, "gpus": gpu.expected_count(context)}, findings=findings, images=[member])


def _is_member(run: Run) -> bool:
    return "member" in run.plan["k8s_device_plugin"]


_object_name = values.matching(
    r"[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?", "a name of small letters, digits, dots and hyphens"
)

COMPONENT = Component(
    "k8s_device_plugin",
    roles=("k8s_device_plugin",),
    converters={
        **values.of_fields(Member, "k8s_device_plugin"),
        "k8s_device_plugin_version": lambda value: values.version(value, "0.20.0"),
        "k8s_device_plugin_runtime_class": lambda value: values.NONE if values.is_none(value) else _object_name(value),
        "k8s_device_plugin_namespace": _object_name,
        "k8s_device_plugin_pull_secret": _object_name,
        "k8s_device_plugin_node": _object_name,
        "k8s_device_plugin_time_slices": values.positive,
        "k8s_device_plugin_labels": _labels,
        "k8s_device_plugin_taints": _taints,
    },
    modules={"device_plugin": "k8s_device_plugin"},
    plan=plan,
    steps=tuple(Step(f"k8s_device_plugin_{name}", is_due=_is_member) for name in ("node", "offer")),
    needs=(*STACK, "gpu", "drain"),
    is_for_gpu_nodes=True,
    is_workload=True,
    spans_nodes=True,
    optional_roles={"k8s_device_plugin": lambda plan: plan["k8s_device_plugin"]},
)
