# Copyright: The gpufleet.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Fails a run whose inventory, --limit or tags would not do what the operator means."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

from ansible import context
from ansible.module_utils.parsing.convert_bool import boolean
from ansible.playbook import Playbook

from ..plugin_utils._actions.planning import PlanningAction
from ..plugin_utils._core import inventory
from ..plugin_utils._report.invocation import ROOT, playbook_paths
from ..plugin_utils._run import tags

_OPTIONS = {"playbook": {"type": "str"}, "groups": {"type": "list", "elements": "str"}}


class ActionModule(PlanningAction):
    def run(self, tmp: None = None, task_vars: Any = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        either = [list(_OPTIONS)]
        arguments = self.validate_argument_spec(_OPTIONS, mutually_exclusive=either, required_one_of=either)[1]
        if playbook := arguments["playbook"]:
            if self.has_plan(playbook):
                self.withdraw_plan(task_vars, playbook)
            selected = task_vars["ansible_play_hosts"]
            problem = self._tag_problem(playbook, task_vars) or self._inventory_problem(playbook, selected, task_vars)
            if playbook == "uninstall" and not problem:
                consent = self.typed(["uninstall_all_nodes"], task_vars).get("uninstall_all_nodes")
                problem = inventory.unnamed(task_vars.get("ansible_limit"), boolean(consent, strict=False))
        else:
            problem = self._group_problem(arguments["groups"], task_vars)
        return {"failed": True, "msg": problem} if problem else {"changed": False}

    def _inventory_problem(self, playbook: str, selected: Sequence[str], task_vars: Any) -> str | None:
        sources = task_vars.get("ansible_inventory_sources", ())
        return inventory.problem(playbook, task_vars["groups"], selected, sources, self._unparsed_sources())

    def _group_problem(self, wanted: Sequence[str], task_vars: Any) -> str | None:
        groups = task_vars["groups"]
        if problem := self._inventory_problem("site", groups["all"], task_vars):
            return problem
        members = {host for name in wanted for host in groups.get(name, ())}
        if members.isdisjoint(task_vars["ansible_play_hosts"]):
            return f"No selected host is in {' or '.join(wanted)}. Correct --limit."
        return None

    def _tag_problem(self, playbook: str, task_vars: Any) -> str | None:
        run, skip = task_vars["ansible_run_tags"], task_vars["ansible_skip_tags"]
        if playbook_paths(context.CLIARGS) in ([ROOT / "playbooks" / f"{playbook}.yml"], [ROOT / f"{playbook}.yml"]):
            return tags.problem(playbook, run, skip, None)
        # The site may have tagged its import of ours. If it selects none of that, it may skip whatever it likes.
        is_selected = bool({"all", *tags.of(playbook), *self._task.get_play().tags}.intersection(run))
        return tags.problem(playbook, run, skip if is_selected else (), functools.cache(self._site_tags))

    def _site_tags(self) -> set[str]:
        """As --list-tags finds them."""
        manager = self._task.get_variable_manager()
        plays = (
            play
            for path in playbook_paths(context.CLIARGS)
            for play in Playbook.load(str(path), manager, self._loader).get_plays()
        )
        return {tag for play in plays for block in play.compile() for task in block.get_tasks() for tag in task.tags}

    def _unparsed_sources(self) -> list[str]:
        """Ansible keeps the hosts that it had read before an error, and no variable says which sources it finished."""
        data = self._task.get_variable_manager()._inventory._inventory
        sources = {host.vars.get("inventory_file") for host in data.hosts.values()}
        return sorted(sources - {None, *data.processed_sources})
