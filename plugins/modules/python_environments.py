#!/usr/bin/python
# Copyright: The gpufleet.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Keep named Python environments with pinned packages."""

from __future__ import annotations

DOCUMENTATION = r"""
module: python_environments
short_description: Keep named Python environments with pinned packages
version_added: 0.1.0
author: The gpufleet.cluster maintainers (@gpufleet)
extends_documentation_fragment:
  - gpufleet.cluster.attributes
  - gpufleet.cluster.environments
  - gpufleet.cluster.access
description:
  - Each is built beside its predecessor, from files whose checksums are known, and a link then points at it.
  - The link moves only while no GPU job runs and no process uses the environment. Otherwise the work is pending.
  - One that has gained, lost or changed a package is built again from the same files. Check mode asks no index.
options:
  prefix:
    description: The folder, on the node's own disk.
    type: path
    default: /opt/gpufleet/envs
  running_programs:
    description: With V(ignore), only a job keeps the link from moving. With V(wait), the remedy says how to go ahead.
    type: str
    choices: [wait, ignore]
"""

EXAMPLES = r"""
- name: Keep named Python environments with pinned packages
  gpufleet.cluster.python_environments:
    environments:
      - name: train
        requirements: [torch==2.13.0]
"""

RETURN = r"""
interpreters:
  description: The Python of each environment that is as it was asked for.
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
from ..module_utils._core.module import converge, narrow_no_log
from ..module_utils._frameworks import environments, model
from ..module_utils._guard.model import RUNNING_PROGRAMS


def main() -> None:
    options = {**model.OPTIONS, **RUNNING_PROGRAMS, "prefix": {"type": "path", "default": "/opt/gpufleet/envs"}}
    module = AnsibleModule(options, supports_check_mode=True)
    params = module.params
    narrow_no_log(module, model.logins(params))

    def work(changes: Changes) -> dict[str, Any]:
        wanted, tools = model.read(params)
        return {"interpreters": environments.converge(params["prefix"].rstrip("/"), wanted, tools, changes)}

    converge(module, work)


if __name__ == "__main__":
    main()
