#!/usr/bin/python
# Copyright: The gpufleet.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Take the collection off a node."""

from __future__ import annotations

DOCUMENTATION = r"""
module: node_uninstall
short_description: Take the collection off a node
version_added: 0.2.0
author: The gpufleet.cluster maintainers (@gpufleet)
extends_documentation_fragment:
  - gpufleet.cluster.attributes
  - gpufleet.cluster.ignored_work
description:
  - Internal to the role C(uninstall). Its action plugin sets every option but O(state), from the node's plan.
options:
  state:
    description: V(query) changes nothing, and fails where the uninstall would.
    type: str
    choices: [query, absent]
    required: true
  packages: {description: Whether to remove what the collection has installed too., type: bool, default: false}
  work_elsewhere:
    description: Who would be hurt on the nodes that depend on this one.
    type: list
    elements: dict
    default: []
  access: {description: How the node reaches its schedulers., type: dict, default: {}}
  lock_timeout: {description: Seconds to wait for the package manager's lock., type: int, default: 600}
  spark_conf_dir: {description: The folder of Spark's settings., type: path}
  module_dir: {description: The folder of the environment-module files., type: path}
"""

EXAMPLES = r"""
- name: Take the collection off the node
  gpufleet.cluster.node_uninstall:
    state: absent
"""

RETURN = r"""
is_done:
  description: Whether nothing waits but a reboot.
  returned: for V(absent)
  type: bool
findings:
  description: Findings, each with C(check), C(status), C(subject), C(expected), C(found) and C(remedy).
  returned: success
  type: list
"""

from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._core.fields import by_name
from ..module_utils._core.files import Changes
from ..module_utils._core.module import converge
from ..module_utils._guard.model import IGNORED_WORK, WORK_ELSEWHERE
from ..module_utils._uninstall import node
from ..module_utils._uninstall.model import Request


def main() -> None:
    options = {
        "state": {"type": "str", "choices": ["query", "absent"], "required": True},
        "packages": {"type": "bool", "default": False},
        "access": {"type": "dict", "default": {}},
        "lock_timeout": {"type": "int", "default": 600},
        "spark_conf_dir": {"type": "path"},
        "module_dir": {"type": "path"},
    }
    module = AnsibleModule({**options, **IGNORED_WORK, **WORK_ELSEWHERE}, supports_check_mode=True)
    request = Request(**by_name(Request, module.params))

    def work(changes: Changes) -> dict[str, Any]:
        if module.params["state"] == "absent":
            return node.uninstall(request, changes)
        node.dry_run(request)
        return {}

    converge(module, work)


if __name__ == "__main__":
    main()
