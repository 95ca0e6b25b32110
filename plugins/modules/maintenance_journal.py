#!/usr/bin/python
# Copyright: The gpufleet.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Record the progress of a node's maintenance on it."""

from __future__ import annotations

DOCUMENTATION = r"""
module: maintenance_journal
short_description: Record the progress of a node's maintenance on it
version_added: 0.2.0
author: The gpufleet.cluster maintainers (@gpufleet)
description:
  - Internal to the role C(maintenance). Use the role.
  - Every step but V(ended) fails if another run has taken the node over.
attributes:
  check_mode:
    description: Can run in check mode.
    details: V(tasks_done) says why the node would be rebooted. The other steps fail.
    support: partial
options:
  step:
    description:
      - V(tasks_done) also asks for a reboot, if one is asked for or needed.
      - V(done) is for a node that has passed, and V(ended) for each node once all have.
    type: str
    choices: [begin, tasks_done, failed, done, ended]
    required: true
  run:
    description: This run, with its C(id).
    type: dict
    required: true
  planned:
    description: For V(begin) and V(tasks_done), the C(request), the C(selection) and the path of the C(tasks).
    type: dict
  baseline:
    description: For V(begin), the node's health.
    type: dict
  reboot:
    description: For V(tasks_done), whether a reboot is asked for.
    type: bool
    default: false
  reason:
    description: For V(failed), why the maintenance failed.
    type: str
"""

EXAMPLES = r"""
- name: Record that the node has passed
  gpufleet.cluster.maintenance_journal:
    step: done
    run: "{{ _upgrade_rollout.run }}"
"""

RETURN = r"""
phase:
  description: The phase after this step.
  returned: success
  type: str
is_past_tasks:
  description: Whether the site's tasks need not run again.
  returned: success
  type: bool
findings_before:
  description: What verification found before the maintenance.
  returned: success
  type: list
boot_id_before:
  description: The boot id at that time.
  returned: success
  type: str
"""

from typing import Any, Mapping

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._core.files import Changes
from ..module_utils._core.module import converge
from ..module_utils._upgrade import maintenance_steps as steps


def _take(params: Mapping[str, Any], changes: Changes) -> dict[str, Any]:
    step, run_id = params["step"], params["run"]["id"]
    if step == "begin":
        record = steps.begin(run_id, params["planned"], params["baseline"])
    elif step == "tasks_done":
        record = steps.finish_tasks(run_id, params["planned"]["request"], params["reboot"], changes)
    elif step == "failed":
        record = steps.fail(run_id, params["reason"])
    elif step == "done":
        record = steps.succeed(run_id)
    else:
        record = steps.end()
    return {
        "phase": record.phase,
        "is_past_tasks": record.is_past_tasks,
        "findings_before": record.findings,
        "boot_id_before": record.boot_id,
    }


def main() -> None:
    options = {
        "step": {"type": "str", "choices": ["begin", "tasks_done", "failed", "done", "ended"], "required": True},
        "run": {"type": "dict", "required": True},
        "planned": {"type": "dict"},
        "baseline": {"type": "dict"},
        "reboot": {"type": "bool", "default": False},
        "reason": {"type": "str"},
    }
    needs = {"begin": ["planned", "baseline"], "tasks_done": ["planned"], "failed": ["reason"]}
    required = [("step", step, names) for step, names in needs.items()]
    module = AnsibleModule(options, required_if=required, supports_check_mode=True)
    if module.check_mode and module.params["step"] != "tasks_done":
        module.fail_json(msg=f"The step {module.params['step']} changes the node, and cannot run in check mode.")
    converge(module, lambda changes: _take(module.params, changes))


if __name__ == "__main__":
    main()
