"""The items of a node's upgrade, rollback or maintenance itself, apart from those of the roles."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ...module_utils._core import plan_items
from ...module_utils._core.plan_items import Item
from ...module_utils._core.reboot_reasons import RebootReason
from ...module_utils._probes.driver import OPTIONS_FILE
from ...module_utils._rdma.stack import KERNEL_PACKAGES
from .._rollout import maintenance
from .._rollout.node_plan import NodePlan
from .._run.run_state import RunState
from . import node_items


def planned(run: RunState, plan: NodePlan, packages: Mapping[str, Any]) -> dict[str, Any]:
    """The part of the planning step's result that has them. `packages` is from the step `plan` of upgrade_packages."""
    if plan.operation == "upgrade":
        items = node_items.returned_by("upgrade_plan", packages)
        items += [plan_items.of_package(**step) for step in plan.old_kernels]
    elif plan.operation == "rollback":
        steps, files = packages["rollback"]["steps"], packages["rollback"]["files"]
        items = [*(plan_items.of_package(**step) for step in steps), *(Item("file", path) for path in files)]
        items.append(Item("configure", "the pins, the holds and the default CUDA toolkit that it had before"))
        if not run.setting("upgrade_resume_after_rollback"):
            items.append(Item("pending", "its return to service", waits_for="upgrade_resume_after_rollback is false"))
    else:
        return {}
    before, after = plan.versions_from, plan.versions_to
    moves = [
        Item("version", name, before.get(name) or "", at or "") for name, at in after.items() if at != before.get(name)
    ]
    return plan_items.result([*items, *moves, *_reboots(run, plan, items), *_site_tasks(run, plan)])


def _site_tasks(run: RunState, plan: NodePlan) -> Iterator[Item]:
    work = plan.maintenance if plan.operation == "upgrade" else None
    own = work.tasks if work and not maintenance.is_past_tasks(run, work) else None
    returns = plan.operation == "upgrade" or run.setting("upgrade_resume_after_rollback")
    files = {
        "upgrade_before_drain_tasks": run.setting("upgrade_before_drain_tasks"),
        "maintenance_tasks": own,
        "upgrade_before_resume_tasks": run.setting("upgrade_before_resume_tasks") if returns else None,
    }
    yield from (Item("tasks", path, reason=f"it is {setting}") for setting, path in files.items() if path)
    if any(files.values()):
        yield Item("unknown", "what your tasks change", reason="a dry run does not run them")
    # A board must hear of a reboot that may come, and a pipeline that allows none must stop.
    if own and work and not work.reboots:
        yield Item("reboot", reason="your tasks may need it; if they do not, there is none")


def _reboots(run: RunState, plan: NodePlan, items: Sequence[Item]) -> Iterator[Item]:
    """In a dry run the reboot step sees the old packages, and so none of these reasons."""
    node, driver, kernel = run.node, plan.versions_to.get("driver"), plan.versions_to.get("kernel")
    loaded, subjects, reasons = node.loaded_driver, {item.subject for item in items}, []
    moves_kernel = kernel not in (None, node.running_kernel)
    moves_driver = bool(loaded and driver and loaded.version != driver)
    installs_driver = plan.operation == "upgrade" and run.stack.manages_driver and run.plan["is_gpu_node"]
    if moves_kernel:
        reasons.append(str(RebootReason("kernel", (str(kernel),))))
    if moves_driver:
        reasons.append("the loaded driver is replaced")
    elif loaded and installs_driver and loaded.kernel_modules != run.stack.kernel_modules:
        reasons.append(f"the driver changes to its {run.stack.kernel_modules} kernel modules")
    if subjects.intersection(KERNEL_PACKAGES):
        reasons.append("the adapters' driver is replaced")
    if loaded and OPTIONS_FILE in subjects:
        reasons.append(str(RebootReason("module_options")))
    yield from (Item("reboot", reason=reason) for reason in reasons)
    if plan.operation != "rollback":
        return
    if moves_kernel and (moves_driver or subjects.intersection(KERNEL_PACKAGES)):
        reason = "the old drivers may have to wait until the old kernel runs"
        yield Item("unknown", "whether it reboots once or twice", reason=reason)
    elif loaded and not reasons and any(item.kind == "remove" for item in items):
        yield Item("reboot", reason="the old packages may have the other kind of kernel modules; if not, there is none")
