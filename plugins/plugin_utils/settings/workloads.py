"""The settings of k8s_device_plugin, user_containers, spark_gpu, dcgm and nccl_test that need more than their type."""

from __future__ import annotations

import re
import shlex
from collections.abc import Callable
from typing import Any

from ...module_utils import spark
from ...module_utils.containers import reference
from ...module_utils.dcgm.services import LISTEN
from ...module_utils.kubernetes import marks
from . import values


def _matching(pattern: str, expected: str) -> Callable[[Any], str]:
    def convert(value: Any) -> str:
        if not re.fullmatch(pattern, values.text(value)):
            raise ValueError(expected)
        return values.text(value)

    return convert


_object_name = _matching(r"[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?", "a name of small letters, digits, dots and hyphens")


def _word(value: Any) -> str:
    """YAML reads true as a boolean, and Python would spell it True."""
    return str(value).lower() if isinstance(value, bool) else values.text(value)


def _labels(value: Any) -> dict[str, str]:
    labels = {key: "" if item is None else _word(item) for key, item in values.mapping(value).items()}
    marks.refuse_bad_labels(labels)
    return labels


def _taints(value: Any) -> list[str]:
    return [text for text in values.words(value) if marks.parse_taint(text)]


def _spark_settings(value: Any) -> dict[str, str | None]:
    settings = {key: None if item is None else _word(item) for key, item in values.mapping(value).items()}
    for key in settings:
        spark.line(key, "")
        if re.search(r"(?i)secret|password|token|access\.?key", key):
            raise ValueError(f"no secret, as {key} seems to be: keep that in the site's own part of the file")
    return settings


def _dcgm_version(value: Any) -> str:
    if not re.match(r"([0-9]:)?4\.[0-9]", values.version(value, "4.5.3")):
        raise ValueError("a version of DCGM 4, such as 4.5.3")
    return values.version(value)


CONVERTERS: dict[str, Callable[[Any], Any]] = {
    "gpufleet_registry": _matching(
        rf"{reference.REGISTRY}(/{reference.PATH})?", "a registry such as registry.example.org:5000"
    ),
    "k8s_device_plugin_version": lambda value: values.version(value, "0.20.0"),
    "k8s_device_plugin_runtime_class": lambda value: values.NONE if values.is_none(value) else _object_name(value),
    "k8s_device_plugin_namespace": _object_name,
    "k8s_device_plugin_pull_secret": _object_name,
    "k8s_device_plugin_node": _object_name,
    "k8s_device_plugin_time_slices": values.positive,
    "k8s_device_plugin_labels": _labels,
    "k8s_device_plugin_taints": _taints,
    "user_containers_images": lambda value: [str(reference.parse(name)) for name in values.words(value)],
    "spark_gpu_home": values.absolute_path,
    "spark_gpu_conf_dir": values.absolute_path,
    "spark_gpu_tasks_per_gpu": values.positive,
    "spark_gpu_executor_cores": values.positive,
    "spark_gpu_settings": _spark_settings,
    "dcgm_version": _dcgm_version,
    "dcgm_exporter_version": values.version,
    "dcgm_exporter_listen": _matching(LISTEN, 'ADDRESS:PORT, or ":PORT"'),
    "nccl_test_mpirun": lambda value: (
        shlex.split(value) if isinstance(value, str) and "[" not in value[:1] else values.words(value)
    ),
    "nccl_test_min_bandwidth": values.number,
    "nccl_test_min_team_bandwidth": values.number,
    "nccl_test_max_mib": values.positive,
    "nccl_test_timeout": values.positive,
}
