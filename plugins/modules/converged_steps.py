#!/usr/bin/python
# Copyright: The gpufleet.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Run in one round trip the steps that have nothing to change."""

from __future__ import annotations

DOCUMENTATION = r"""
module: converged_steps
short_description: Run in one round trip the steps that have nothing to change
version_added: 0.1.0
author: The gpufleet.cluster maintainers (@gpufleet)
extends_documentation_fragment:
  - gpufleet.cluster.attributes
description:
  - Internal to C(site.yml). On a converged node, it saves each of these steps a round trip of its own.
  - Each step gets a dry run first. If that finds work or an error, this and all later steps are left to their tasks.
options:
  steps:
    description: By the name of a module, its arguments, in the order of the tasks. The action takes them from the plan.
    type: dict
    required: true
"""

EXAMPLES = r"""
- name: Run the steps that have nothing to change
  gpufleet.cluster.converged_steps:
  register: _gpufleet_converged
"""

RETURN = r"""
steps:
  description: By the name of a module, its C(arguments) and its C(result), for the steps that changed nothing.
  returned: success
  type: dict
"""


from ansible.module_utils.basic import AnsibleModule

# First, since it makes the other imports quicker.
from ..module_utils._core.module import converge

# isort: split
from ..module_utils._boot import activation, dkms, modprobe
from ..module_utils._collectives import nccl_conf
from ..module_utils._containers import cdi, runtimes
from ..module_utils._core.steps import Step, run_steps
from ..module_utils._cuda import cuda_environment
from ..module_utils._gpu import links
from ..module_utils._opensm import host
from ..module_utils._packages import update_guard
from ..module_utils._platform import repositories

#: By module, the function that does its work. Ansible cannot send one module along with another.
STEPS: dict[str, Step] = {
    "apt_repositories": repositories.converge,
    "update_guard": update_guard.apply,
    "nouveau_block": modprobe.apply_block,
    "driver_options": modprobe.apply_options,
    "driver_build": dkms.apply,
    "cuda_environment": cuda_environment.apply,
    "container_runtime": runtimes.apply,
    "opensm_guard": lambda _params, changes: host.prepare(changes),
    "driver_activation": activation.apply,
    "gpu_links": links.apply,
    "nccl_conf": nccl_conf.apply,
    "cdi_spec": cdi.apply,
}


def main() -> None:
    module = AnsibleModule({"steps": {"type": "dict", "required": True}}, supports_check_mode=True)
    converge(module, lambda changes: run_steps(STEPS, module.params["steps"], changes))


if __name__ == "__main__":
    main()
