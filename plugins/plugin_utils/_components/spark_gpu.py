"""Spark's GPU settings."""

from __future__ import annotations

import re
from typing import Any

from ...module_utils._spark import spark
from .._core import values
from .._core.refusal import refusal
from . import gpu
from .model import Component, Context, Part, Step


def _spark_settings(value: Any) -> dict[str, str | None]:
    settings = {key: None if item is None else values.word(item) for key, item in values.mapping(value).items()}
    for key in settings:
        spark.line(key, "")
        if re.search(r"(?i)secret|password|token|access\.?key", key):
            raise ValueError(f"no secret, as {key} seems to be: keep that in the site's own part of the file")
    return settings


def plan(context: Context) -> Part:
    settings = context.settings
    folder = settings["spark_gpu_conf_dir"] or (settings["spark_gpu_home"] and f"{settings['spark_gpu_home']}/conf")
    earlier = context.node.features.spark_conf_dir
    if context.is_gpu_node and earlier and not folder:
        return Part({"conf_dir": earlier, "gpus": 0, "state": "absent"})
    if not (context.is_gpu_node and folder):
        return Part()
    if gpu.has_mig(context.settings) and settings["spark_gpu_state"] == "present":
        return Part(findings=[refusal("spark_gpu_home", "whole GPUs", "this node has a MIG layout")])
    return Part({"conf_dir": folder, "gpus": gpu.expected_count(context)})


COMPONENT = Component(
    "spark_gpu",
    roles=("spark_gpu",),
    converters={
        "spark_gpu_home": values.absolute_path,
        "spark_gpu_conf_dir": values.absolute_path,
        "spark_gpu_tasks_per_gpu": values.positive,
        "spark_gpu_executor_cores": values.positive,
        "spark_gpu_settings": _spark_settings,
    },
    modules={"spark_gpu": "spark_gpu"},
    plan=plan,
    steps=(Step("spark_gpu"),),
    needs=("gpu",),
    is_for_gpu_nodes=True,
    is_workload=True,
    optional_roles={"spark_gpu": lambda plan: plan["spark_gpu"]},
)
