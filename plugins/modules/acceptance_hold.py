#!/usr/bin/python
# Copyright: The gpufleet.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Hold an idle node out of service for an acceptance test, or return it."""

from __future__ import annotations

DOCUMENTATION = r"""
module: acceptance_hold
short_description: Hold an idle node out of service for an acceptance test, or return it
version_added: 0.2.0
author: The gpufleet.cluster maintainers (@gpufleet)
extends_documentation_fragment:
  - gpufleet.cluster.attributes
  - gpufleet.cluster.ignored_work
description:
  - Internal to the role C(acceptance). It keeps the node's record and tells Slurm. The role tells Kubernetes.
options:
  step:
    description:
      - V(survey) looks for work on the node. V(close) drains it if it is idle, and V(confirm) looks again.
      - The action plugin also has V(cancel), which gives the failures of a load that no run has collected.
      - V(settle) returns it, or leaves it drained with the reason.
    type: str
    choices: [survey, close, confirm, settle]
    required: true
  record:
    description: For V(close) and V(settle), what the node is to remember. It is drained if that has a C(hold).
    type: dict
  schedulers:
    description: The node's schedulers. V(auto) looks at which daemons run or are enabled.
    type: list
    elements: str
    choices: [auto, slurm, kubernetes, none]
    default: [auto]
  ignored_gpus:
    description: PCI addresses of GPUs to leave out, as sysfs spells them.
    type: list
    elements: str
    default: []
  slurm_node:
    description: The node's name in Slurm.
    type: str
"""

EXAMPLES = r"""
- name: See whether the node is idle
  gpufleet.cluster.acceptance_hold:
    step: survey
"""

RETURN = r"""
obstacle:
  description: Why the node may not be tested. Empty if it is idle.
  returned: for V(survey) and V(confirm)
  type: str
remedy:
  description: What to do about the obstacle.
  returned: for V(survey) and V(confirm)
  type: str
schedulers:
  description: The node's schedulers.
  returned: for V(survey) and V(confirm)
  type: list
  elements: str
hostname:
  description: The name that the kubelet has given the node, or null without Kubernetes.
  returned: for V(survey) and V(confirm)
  type: str
uncollected:
  description: The failures that an earlier load has found, and that no run has collected.
  returned: for V(survey) and V(confirm)
  type: list
  elements: dict
stays_closed:
  description: The reason of someone else's drain, which was left in place, or null.
  returned: for V(close) and V(settle)
  type: str
"""

from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._acceptance import hold
from ..module_utils._core.files import Changes
from ..module_utils._core.module import converge
from ..module_utils._guard.model import IGNORED_WORK


def main() -> None:
    schedulers = ["auto", "slurm", "kubernetes", "none"]
    options = {
        **IGNORED_WORK,
        "step": {"type": "str", "choices": ["survey", "close", "confirm", "settle"], "required": True},
        "record": {"type": "dict"},
        "schedulers": {"type": "list", "elements": "str", "choices": schedulers, "default": ["auto"]},
        "ignored_gpus": {"type": "list", "elements": "str", "default": []},
        "slurm_node": {"type": "str"},
    }
    needs_record = [("step", step, ["record"]) for step in ("close", "settle")]
    module = AnsibleModule(options, required_if=needs_record, supports_check_mode=True)
    params = module.params
    access = hold.Access(params["schedulers"], params["slurm_node"], params["ignored_work"], params["ignored_gpus"])

    def work(changes: Changes) -> dict[str, Any]:
        if params["step"] in ("survey", "confirm"):
            return hold.survey(access, must_be_closed=params["step"] == "confirm")
        return hold.apply(access, params["record"], changes)

    converge(module, work)


if __name__ == "__main__":
    main()
