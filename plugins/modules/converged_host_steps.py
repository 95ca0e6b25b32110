#!/usr/bin/python
# Copyright: The gpufleet.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Run in one round trip the RDMA and tuning steps that have nothing to change."""

from __future__ import annotations

DOCUMENTATION = r"""
module: converged_host_steps
short_description: Run in one round trip the RDMA and tuning steps that have nothing to change
version_added: 0.1.0
author: The gpufleet.cluster maintainers (@gpufleet)
extends_documentation_fragment:
  - gpufleet.cluster.attributes
description:
  - Internal to the action of M(gpufleet.cluster.converged_steps). It is apart so that a run without these roles
    need not send their code.
  - Each step gets a dry run first. If that finds work or an error, this and all later steps are left to their tasks.
options:
  steps:
    description: By the name of a module, its arguments, in the order of the tasks. The action takes them from the plan.
    type: dict
    required: true
"""

EXAMPLES = r"""
- name: Run the steps that have nothing to change, these among them
  gpufleet.cluster.converged_steps:
  register: _gpufleet_converged
"""

RETURN = r"""
steps:
  description: By the name of a module, its C(arguments) and its C(result), for the steps that changed nothing.
  returned: success
  type: dict
"""

from typing import Any, Mapping

from ansible.module_utils.basic import AnsibleModule
from ansible.module_utils.common.arg_spec import ArgumentSpecValidator

from ..module_utils._core.errors import GpufleetError
from ..module_utils._core.files import Changes
from ..module_utils._core.module import converge
from ..module_utils._core.steps import Arguments, Step, run_steps
from ..module_utils._rdma import activation_step, stack_step
from ..module_utils._tuning import step as tuning_step


def _validated(options: dict[str, Any], step: Step) -> Step:
    """The step with its arguments as its own module would get them, since these have suboptions with defaults."""

    def run(arguments: Arguments, changes: Changes) -> Mapping[str, Any] | None:
        given = {name: value for name, value in arguments.items() if value is not None}
        result = ArgumentSpecValidator(options).validate(given)
        if result.error_messages:
            raise GpufleetError(result.error_messages[0])
        return step(result.validated_parameters, changes)

    return run


STEPS: dict[str, Step] = {
    "rdma_stack": _validated(stack_step.OPTIONS, stack_step.apply),
    "rdma_activation": _validated(activation_step.OPTIONS, activation_step.apply),
    "host_tuning": _validated(tuning_step.OPTIONS, tuning_step.apply),
}


def main() -> None:
    module = AnsibleModule({"steps": {"type": "dict", "required": True}}, supports_check_mode=True)
    converge(module, lambda changes: run_steps(STEPS, module.params["steps"], changes))


if __name__ == "__main__":
    main()
