"""The steps that site.yml tries in shared round trips, with the arguments that their tasks pass on a converged node.

A task takes its result from there only if its own arguments are the same. So a mistake here costs time alone.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Collection, Mapping
from typing import Any

from .._run.run_state import CONVERGED, RunState
from .._settings import by_name, loader

Plan = Mapping[str, Any]
#: By module, in the order of the tasks: the file of its task, and whether a node with this plan gets it.
Steps = dict[str, tuple[str, Callable[[Plan], Any]]]

#: These settings go only to their own module, which knows how to keep them out of logs.
MODULES_OF_SECRET = {
    "repositories_proxy": ("apt_repositories", "rdma_stack"),
    "repositories_username": ("apt_repositories", "rdma_stack"),
    "repositories_password": ("apt_repositories", "rdma_stack"),
    "container_toolkit_docker_settings": ("container_runtime",),
}
#: They tell a dry run what the earlier steps would have changed, and so mean nothing while none has anything to change.
_ABOUT_EARLIER_STEPS = {"foreseen", "libraries_return", "ofed"}
_FROM_THE_PLAN = re.compile(r"\{\{ _gpufleet_plan\.(?P<path>[\w.]+)(?P<optional> \| default\(omit, true\))? \}\}")
#: The arguments that do not come from the plan. Any other, such as a password, is left unset.
_ON_A_CONVERGED_NODE = {
    **dict.fromkeys(("offline", "refresh", "just_installed", "foreseen", "libraries_return"), False),
    **dict.fromkeys(("swap", "tuned_foreseen"), False),
    "reboot_foreseen": True,
    "progress": {"deferred": False, "foreseen": True, "rebooted": False, "changed": False},
    "docker_settings": {},
}


def _manages_driver(plan: Plan) -> bool:
    return bool(plan["is_gpu_node"] and plan["stack"]["manages_driver"])


def _has_toolkit(plan: Plan) -> bool:
    return "container_toolkit" in plan["sets"]


_STEPS: Steps = {
    "apt_repositories": ("repositories/tasks/add.yml", lambda plan: plan["sources"]),
    "update_guard": ("package_holds/tasks/main.yml", lambda _plan: True),
    "nouveau_block": ("nouveau/tasks/main.yml", _manages_driver),
    "driver_options": ("nvidia_driver/tasks/install.yml", _manages_driver),
    "driver_build": (
        "nvidia_driver/tasks/install.yml",
        lambda plan: _manages_driver(plan) and not plan["stack"]["signed_modules"],
    ),
    "cuda_environment": ("cuda/tasks/main.yml", lambda plan: plan["cuda"]["is_ours"]),
    "container_runtime": ("container_toolkit/tasks/install.yml", _has_toolkit),
    "opensm_guard": ("opensm/tasks/guard.yml", lambda plan: plan["opensm"]["state"] == "present"),
    "driver_activation": (
        "nvidia_driver/tasks/activate.yml",
        lambda plan: _manages_driver(plan) and plan["node"]["gpus"],
    ),
    "gpu_links": ("gpu_udev/tasks/activate.yml", lambda plan: plan["gpu"]["has_links"]),
    "nccl_conf": ("nccl/tasks/activate.yml", lambda plan: plan["is_gpu_node"] and plan["stack"]["nccl"] is not None),
    "cdi_spec": ("container_toolkit/tasks/activate.yml", lambda plan: _has_toolkit(plan) and plan["node"]["gpus"]),
}
_HOST_STEPS: Steps = {
    "rdma_stack": ("rdma/tasks/install.yml", lambda plan: plan["rdma"]["has_work"]),
    "rdma_activation": ("rdma/tasks/activate.yml", lambda plan: plan["rdma"]["has_work"]),
    "host_tuning": ("tuning/tasks/activate.yml", lambda plan: plan["tuning"]["activates"]),
}


def requests(run: RunState, secrets_in_use: Collection[str] = ()) -> dict[str, dict[str, Any]]:
    """For `converged_steps`: by module, its arguments. Empty for a node that site.yml has never converged."""
    return _requests(_STEPS, run, secrets_in_use)


def host_requests(run: RunState, secrets_in_use: Collection[str] = ()) -> dict[str, dict[str, Any]]:
    """For `converged_host_steps`. Empty too if a package set has work, after which no result would be taken."""
    is_settled = set(run.plan["sets"]) <= set(run.outcome("preflight").get("kept", ()))
    return _requests(_HOST_STEPS, run, secrets_in_use) if is_settled else {}


def _requests(steps: Steps, run: RunState, secrets_in_use: Collection[str]) -> dict[str, dict[str, Any]]:
    if not run.node.has_update_guard:
        return {}
    selected, skipped = run.variables["ansible_run_tags"], run.variables["ansible_skip_tags"]
    with_secrets = {module for name in secrets_in_use for module in MODULES_OF_SECRET[name]}
    wanted = {}
    for module, (task_file, is_due) in steps.items():
        role = task_file.partition("/")[0]
        is_selected = {"all", "site", role}.intersection(selected) and role not in skipped
        if is_selected and is_due(run.plan) and module not in with_secrets:
            written = {name: _value(name, value, run.plan) for name, value in templates()[module].items()}
            unset = dict.fromkeys(by_name.pairs().get(module, ()))
            wanted[module] = {**unset, **run.plan["options"].get(module, {}), **written}
    return wanted


def result_of(run: RunState, module: str, arguments: Mapping[str, Any]) -> dict[str, Any] | None:
    """None if the task must make its own round trip."""
    step = run.variables.get(CONVERGED, {}).get("steps", {}).get(module)
    if step and run.is_unchanged_since_preflight and _comparable(step["arguments"]) == _comparable(arguments):
        return dict(step["result"])
    return None


def _comparable(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """ansible-core 2.18 turns a number into text as it evaluates an argument."""
    if "progress" in arguments:
        arguments = {**arguments, "progress": {**arguments["progress"], "ofed": None}}
    return {
        name: str(value) if isinstance(value, int) else value
        for name, value in arguments.items()
        if value is not None and name not in _ABOUT_EARLIER_STEPS
    }


@functools.cache
def templates() -> dict[str, dict[str, Any]]:
    """By module, the arguments as the role's own task has them, so that they are written only once."""
    found = {}
    for module, (task_file, _is_due) in (_STEPS | _HOST_STEPS).items():
        tasks, action = loader.read_yaml(loader.ROLES / task_file), f"gpufleet.cluster.{module}"
        (found[module],) = (task[action] or {} for task in tasks if action in task)
    return found


def _value(name: str, written: Any, plan: Plan) -> Any:
    if name == "sources":
        return _rdma_sources(plan)
    if "{{" not in str(written):
        return written
    if not (match := _FROM_THE_PLAN.fullmatch(str(written))):
        return _ON_A_CONVERGED_NODE.get(name)
    value: Any = plan
    for key in match["path"].split("."):
        value = (value or {}).get(key)
    return (value or None) if match["optional"] else value


def _rdma_sources(plan: Plan) -> dict[str, Any]:
    """As needs_plan's variables give them where no secret is set."""
    vendors = {name: plan["sources"][name] for name in ("repositories", "components") if name in plan["sources"]}
    own = {"offline": False, "locked": plan.get("locked", ""), "staged": False}
    return {**vendors, **own} if plan["rdma"]["kind"] == "ofed" else own
