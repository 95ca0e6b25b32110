#!/usr/bin/python
# Copyright: The gpufleet.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Check that PyTorch or TensorFlow computes on each idle GPU."""

from __future__ import annotations

DOCUMENTATION = r"""
module: framework_check
short_description: Check that PyTorch or TensorFlow computes on each idle GPU
version_added: 0.1.0
author: The gpufleet.cluster maintainers (@gpufleet)
extends_documentation_fragment:
  - gpufleet.cluster.active
  - gpufleet.cluster.summarised
description:
  - Starts each environment's Python, reports its versions and GPUs, and verifies a matrix product on every GPU.
  - It fails if the framework sees fewer GPUs than C(nvidia-smi) does. A node whose GPUs are in use is skipped.
options:
  environments:
    description: What to check.
    type: list
    elements: dict
    required: true
    suboptions:
      name: {description: Its name in the finding., type: str, required: true}
      python: {description: Its interpreter., type: path, required: true}
      framework: {description: The framework to check., type: str, choices: [pytorch, tensorflow], default: pytorch}
      cpu: {description: Whether it is a build for the CPU and is checked there., type: bool, default: false}
  without_gpus:
    description: For a node that has none. Every environment is checked on the CPU, also in check mode.
    type: bool
    default: false
  timeout:
    description: Seconds for each environment.
    type: float
    default: 300
"""

EXAMPLES = r"""
- name: Check that PyTorch or TensorFlow computes on each idle GPU
  gpufleet.cluster.framework_check:
    environments:
      - name: train
        python: /opt/gpufleet/envs/train/bin/python
"""

RETURN = r"""
environments:
  description: For each that ran, its C(versions) and its C(devices).
  returned: success
  type: dict
findings:
  description: Findings, each with C(check), C(status), C(subject), C(expected), C(found) and C(remedy).
  returned: success
  type: list
"""

from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._core.files import Changes
from ..module_utils._core.module import SUMMARISED, finish
from ..module_utils._cuda_check import idle
from ..module_utils._frameworks import check

_ENVIRONMENT = {
    "name": {"type": "str", "required": True},
    "python": {"type": "path", "required": True},
    "framework": {"type": "str", "choices": ["pytorch", "tensorflow"], "default": "pytorch"},
    "cpu": {"type": "bool", "default": False},
}


def main() -> None:
    options = {
        "environments": {"type": "list", "elements": "dict", "required": True, "options": _ENVIRONMENT},
        "without_gpus": {"type": "bool", "default": False},
        "timeout": {"type": "float", "default": 300},
    }
    module = AnsibleModule({**options, **idle.OPTIONS, **SUMMARISED}, supports_check_mode=True)

    def work(changes: Changes) -> dict[str, Any]:
        answers = {}
        for item in module.params["environments"]:
            is_on_cpu = module.params["without_gpus"] or (item["cpu"] and not module.check_mode)
            access = None if is_on_cpu else idle.ask(module.params, module.check_mode, is_heavy=False)
            found, answer = check.check(
                item["name"], item["python"], item["framework"], access, module.params["timeout"]
            )
            changes.findings.append(found)
            if answer:
                answers[item["name"]] = answer
        return {"environments": answers}

    finish(module, work)


if __name__ == "__main__":
    main()
