"""The steps that site.yml tries in one round trip, with the arguments that their tasks pass on a converged node.

A task takes its result from that round trip only if its own arguments are the same. So a mistake here costs time alone.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from typing import Any

from .._run.run_state import CONVERGED, RunState
from .._settings import loader

#: These settings go only to their own module, which knows how to keep them out of logs.
MODULE_OF_SECRET = {
    "repositories_proxy": "apt_repositories",
    "repositories_username": "apt_repositories",
    "repositories_password": "apt_repositories",
    "container_toolkit_docker_settings": "container_runtime",
}
#: They tell a dry run what the earlier steps would have changed, and so mean nothing while none has anything to change.
_ABOUT_EARLIER_STEPS = {"foreseen", "libraries_return", "ofed"}
_FROM_THE_PLAN = re.compile(r"\{\{ _gpufleet_plan\.(?P<path>[\w.]+)(?P<optional> \| default\(omit, true\))? \}\}")
#: The arguments that do not come from the plan. Any other, such as a password, is left unset.
_ON_A_CONVERGED_NODE = {
    **dict.fromkeys(("offline", "refresh", "just_installed", "foreseen", "libraries_return"), False),
    "docker_settings": {},
}


def requests(run: RunState, secrets_in_use: Collection[str] = ()) -> dict[str, dict[str, Any]]:
    """By module, its arguments. Empty for a node that site.yml has never converged."""
    if not run.node.has_update_guard:
        return {}
    selected, skipped = run.variables["ansible_run_tags"], run.variables["ansible_skip_tags"]
    with_secrets = {MODULE_OF_SECRET[name] for name in secrets_in_use}
    wanted = {}
    for task_file, module in _steps(run.plan):
        role = task_file.partition("/")[0]
        if {"all", "site", role}.intersection(selected) and role not in skipped and module not in with_secrets:
            wanted[module] = _arguments(task_file, module, run.plan)
    return wanted


def result_of(run: RunState, module: str, arguments: Mapping[str, Any]) -> dict[str, Any] | None:
    """None if the task must make its own round trip."""
    step = run.variables.get(CONVERGED, {}).get("steps", {}).get(module)
    if step and run.is_unchanged_since_preflight and _comparable(step["arguments"]) == _comparable(arguments):
        return dict(step["result"])
    return None


def _comparable(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """ansible-core 2.18 turns a number into text as it evaluates an argument."""
    return {
        name: str(value) if isinstance(value, int) else value
        for name, value in arguments.items()
        if value is not None and name not in _ABOUT_EARLIER_STEPS
    }


def _arguments(task_file: str, module: str, plan: Mapping[str, Any]) -> dict[str, Any]:
    """Those of the role's own task, so that they are written only once."""
    tasks = loader.read_yaml(loader.ROLES / task_file)
    (written,) = (task[name] or {} for task in tasks for name in task if name == f"gpufleet.cluster.{module}")
    return {**plan["options"].get(module, {}), **{name: _value(name, value, plan) for name, value in written.items()}}


def _value(name: str, written: Any, plan: Mapping[str, Any]) -> Any:
    if not isinstance(written, str) or "{{" not in written:
        return written
    if not (match := _FROM_THE_PLAN.fullmatch(written)):
        return _ON_A_CONVERGED_NODE.get(name)
    value: Any = plan
    for key in match["path"].split("."):
        value = (value or {}).get(key)
    return (value or None) if match["optional"] else value


def _steps(plan: Mapping[str, Any]) -> list[tuple[str, str]]:
    """The task file and the module of each step that the node gets, in the order of the tasks."""
    stack, has_gpus = plan["stack"], bool(plan["node"]["gpus"])
    manages_driver = plan["is_gpu_node"] and stack["manages_driver"]
    has_toolkit = "container_toolkit" in plan["sets"]
    steps = (
        ("repositories/tasks/add.yml", "apt_repositories", plan["sources"]),
        ("package_holds/tasks/main.yml", "update_guard", True),
        ("nouveau/tasks/main.yml", "nouveau_block", manages_driver),
        ("nvidia_driver/tasks/install.yml", "driver_options", manages_driver),
        ("nvidia_driver/tasks/install.yml", "driver_build", manages_driver and not stack["signed_modules"]),
        ("cuda/tasks/main.yml", "cuda_environment", plan["cuda"]["is_ours"]),
        ("container_toolkit/tasks/install.yml", "container_runtime", has_toolkit),
        ("opensm/tasks/guard.yml", "opensm_guard", plan["opensm"]["state"] == "present"),
        ("nvidia_driver/tasks/activate.yml", "driver_activation", manages_driver and has_gpus),
        ("gpu_udev/tasks/activate.yml", "gpu_links", plan["gpu"]["has_links"]),
        ("nccl/tasks/activate.yml", "nccl_conf", plan["is_gpu_node"] and stack["nccl"] is not None),
        ("container_toolkit/tasks/activate.yml", "cdi_spec", has_toolkit and has_gpus),
    )
    return [(task_file, module) for task_file, module, is_due in steps if is_due]
