"""What the collection's action plugins share."""

from __future__ import annotations

import contextlib
import gc
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ansible import constants, context
from ansible.errors import AnsibleActionFail, AnsibleError
from ansible.plugins.action import ActionBase
from ansible.utils.display import Display

from ...module_utils._core.errors import GpufleetError
from ...module_utils._core.files import peek
from ...module_utils._core.findings import Finding
from ...module_utils._node.node import Node
from ...module_utils._probes import system
from .._clients import inheritance
from .._core import inventory, node, values
from .._core.modes import Mode
from .._lock import document
from .._report import invocation, publishing
from .._report.display import show
from .._report.model import Invocation, Report
from .._run.run_state import RunState
from .._settings import by_name, deepops, loader, spelling
from . import USUAL_GC_THRESHOLD, gpu_nodes


def _limit_garbage_collection() -> None:
    """Ansible forks a worker for each host and task, which lives for that task alone.

    A full collection there writes to each object that the worker has inherited, and so copies the controller's memory.
    Packing a module makes a great many syntax nodes, which the usual threshold would have examined again and again.
    """
    gc.freeze()
    gc.set_threshold(100_000)


os.register_at_fork(after_in_child=_limit_garbage_collection)
# Read in Ansible's main process, so that the workers inherit the settings' definitions and do not each parse them.
loader.options()
by_name.pairs()
# What has been loaded by now lasts for the run. Collecting it in vain would delay the end of every run by 0.2 s.
gc.freeze()
gc.set_threshold(USUAL_GC_THRESHOLD)

#: The most findings to print, if there is a report that has them all.
_MOST_SHOWN = 40


def _is_result(value: Any) -> bool:
    return isinstance(value, Mapping) and "changed" in value


class Action(ActionBase):
    _inheritance: inheritance.Inheritance | None = None

    def run(self, tmp: None = None, task_vars: Any = None) -> dict[str, Any]:
        # Otherwise ansible-core 2.19 prints a failure with an excerpt of the task's YAML, where the cause never is.
        # This is the worker's own copy of the task.
        self._task._ds = None
        result: dict[str, Any] = super().run(tmp, task_vars)
        return result

    def typed(self, names: Iterable[str], task_vars: Mapping[str, Any]) -> dict[str, Any]:
        """Those of the variables that are set, as the operator typed them. A client takes some from the GPU nodes."""
        names, read = list(names), gpu_nodes.reader(task_vars)
        typed = self._own(names, task_vars)
        for name, host in self.inherited(task_vars).sources.items():
            typed |= read(host, [name]) if name in names else {}
        return typed

    def inherited(self, task_vars: Mapping[str, Any]) -> inheritance.Inheritance:
        if not inventory.is_client(task_vars.get("group_names", ())):
            return inheritance.Inheritance()
        if self._inheritance is None:
            own = dict.fromkeys((name for name in inheritance.names() if name in task_vars), inheritance.UNREADABLE)
            for name in own:
                # Whoever needs the value meets the error again.
                with contextlib.suppress(AnsibleActionFail):
                    own |= self._own([name], task_vars)
            found = gpu_nodes.survey(task_vars, self._task.get_play()._uuid)
            is_the_only_server = list(task_vars["groups"].get("nfs_servers", ())) == [task_vars["inventory_hostname"]]
            self._inheritance = inheritance.decide(own, found, gpu_nodes.reader(task_vars), is_the_only_server)
        return self._inheritance

    def _own(self, names: Iterable[str], task_vars: Mapping[str, Any]) -> dict[str, Any]:
        typed = {}
        for name in (name for name in names if name in task_vars):
            try:
                typed[name] = self._templar.template(task_vars[name])
            except AnsibleError as error:
                raise AnsibleActionFail(f"{name} could not be evaluated: {error}") from error
        return typed

    def settings(self, task_vars: Mapping[str, Any]) -> dict[str, Any]:
        """The collection's and DeepOps' variables, and the names of likely typos."""
        unknown = {*spelling.suspects(task_vars, loader.names()), *filter(deepops.is_theirs, task_vars)}
        with contextlib.suppress(ValueError):
            # Left out before any is evaluated: the site's own variables may need facts, which are not gathered.
            unknown -= set(
                values.words(self.typed(["gpufleet_own_variables"], task_vars).get("gpufleet_own_variables") or [])
            )
        # A task's registered result is no setting, whatever it is called.
        named = dict.fromkeys(sorted(name for name in unknown if not _is_result(task_vars[name])))
        for name in (name for name in deepops.READ if name in named):
            try:
                named |= self.typed([name], task_vars)
            except AnsibleActionFail:
                named[name] = deepops.UNREADABLE
        inherited = (name for name in self.inherited(task_vars).sources if name in deepops.READ)
        return named | self.typed([*loader.options(), *inherited], task_vars)

    def lock_path(self, task_vars: Mapping[str, Any]) -> Path | None:
        typed = self.typed(["gpufleet_lock_file"], task_vars).get("gpufleet_lock_file")
        setting = values.NONE if typed is False else str(typed or "").strip()
        return document.locate(setting, task_vars.get("ansible_inventory_sources", ()))

    def runs(self, task_vars: Mapping[str, Any], mode: Mode | None = None) -> dict[str, RunState]:
        # Raw: registered results hold no templates, and looking for some in each of them is slow.
        read, mode = task_vars["hostvars"].raw_get, mode or RunState(task_vars).mode
        hosts = task_vars["ansible_play_hosts_all"]
        return {str(host): RunState(read(host), self._task.check_mode, mode) for host in hosts}


class FleetAction(Action):
    """An action that runs once, on the controller, over what all hosts of the play have found."""

    _requires_connection = False

    def invocation(self, task_vars: Mapping[str, Any]) -> Invocation:
        return invocation.read(context.CLIARGS, task_vars.get("ansible_inventory_sources", ()))

    def destination(self, task_vars: Mapping[str, Any]) -> publishing.Destination | None:
        sources = task_vars.get("ansible_inventory_sources", ())
        to = publishing.destination(self.typed(publishing.SETTINGS, task_vars), sources, self.invocation(task_vars))

        def typed_hardware(host: str) -> Any:
            # A run on that host reports a value that cannot be evaluated.
            with contextlib.suppress(AnsibleError):
                return task_vars["hostvars"][host].get("gpufleet_hardware")
            return None

        # Ansible makes this folder, with a random name, once for each run.
        return to and replace(to, run=Path(constants.DEFAULT_LOCAL_TMP).name, typed_hardware=typed_hardware)

    def stored_report(self, task_vars: Mapping[str, Any], playbook: str, runs: Mapping[str, RunState]) -> Report | None:
        """The report that this run is to update. Writing it meets the same errors, and reports them."""
        with contextlib.suppress(GpufleetError, OSError):
            if destination := self.destination(task_vars):
                return publishing.stored(destination, playbook, runs)
        return None

    def conclude(
        self,
        task_vars: Mapping[str, Any],
        publish: Callable[[publishing.Destination], publishing.Published],
        findings: Mapping[str, Sequence[Finding]],
        closing: Sequence[str],
    ) -> dict[str, Any]:
        """Writes the report and prints the summary. A report that cannot be written fails the task."""
        result: dict[str, Any] = {"changed": False, "report": None}
        try:
            if destination := self.destination(task_vars):
                published = publish(destination)
                result["report"] = str(published.page)
                closing = [*closing, *published.lines, f"Report: {result['report']}"]
        except GpufleetError as error:
            result |= {"failed": True, "msg": str(error)}
        Display().display("")
        show(findings, closing, _MOST_SHOWN if result["report"] else None, self.invocation(task_vars))
        return result

    def publish_ahead(
        self, task_vars: Mapping[str, Any], publish: Callable[[publishing.Destination], publishing.Published]
    ) -> None:
        """Writes the report early. A run that is killed never reaches its summary, and must not leave its nodes ok."""
        with contextlib.suppress(GpufleetError):
            if destination := self.destination(task_vars):
                publish(destination)


class NodeAction(Action):
    """An action that reads a node through modules, and checks it on the controller."""

    def call(self, module: str, task_vars: Mapping[str, Any], /, **arguments: Any) -> dict[str, Any]:
        name = f"gpufleet.cluster.{module}"
        result: dict[str, Any] = self._execute_module(module_name=name, module_args=arguments, task_vars=task_vars)
        return result

    def read(self, module: str, task_vars: Mapping[str, Any], /, **arguments: Any) -> dict[str, Any]:
        result = self.call(module, task_vars, **arguments)
        if result.get("failed"):
            details = result.get("module_stderr") or result.get("module_stdout") or ""
            raise AnsibleActionFail(f"{module}: {result.get('msg')} {details}".strip())
        return result

    def is_controller(self, found: Node) -> bool:
        """Whether Ansible itself runs on the node, even in a container, which shares the node's boot id."""
        return bool(self._connection.transport == "local" or found.boot_id == peek(system.BOOT_ID))

    def probe(self, task_vars: Mapping[str, Any], schedulers: bool = False) -> Node:
        run = RunState(task_vars)
        names = {name: run.setting(f"drain_{name}") for name in ("slurm_node", "kubernetes_node") if schedulers}
        return node.load(self.read("node_info", task_vars, schedulers=schedulers, **names)["node"])
