#!/usr/bin/python
# Copyright: The gpufleet.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Find out whether a node is in quarantine, or return it to service."""

from __future__ import annotations

DOCUMENTATION = r"""
module: node_quarantine
short_description: Find out whether a node is in quarantine, or return it to service
version_added: 0.2.0
author: The gpufleet.cluster maintainers (@gpufleet)
extends_documentation_fragment:
  - gpufleet.cluster.attributes
description:
  - Internal to resume.yml, which tests the node first. It lifts only the drain that the node's own watch has made.
options:
  state:
    description: Whether to ask the schedulers, or to lift the quarantine.
    type: str
    choices: [query, released]
    required: true
  standing:
    description: For V(released), the node's standing after its tests. The action plugin reads it.
    type: str
  access:
    description: Set by the action plugin. How the node reaches its schedulers.
    type: dict
    default: {}
"""

EXAMPLES = r"""
- name: Ask whose drain the node has
  gpufleet.cluster.node_quarantine:
    state: query
"""

RETURN = r"""
is_quarantined:
  description: Whether the watch has closed the node in a scheduler.
  returned: for V(query)
  type: bool
other_drains:
  description: The reasons of the drains that someone else has made.
  returned: for V(query), and for a node that was released
  type: list
  elements: str
is_released:
  description: Whether the quarantine was lifted. If not, a finding says why.
  returned: for V(released)
  type: bool
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._core.module import converge
from ..module_utils._watch import release
from ..module_utils._watch.config import Config


def main() -> None:
    options = {
        "state": {"type": "str", "choices": ["query", "released"], "required": True},
        "standing": {"type": "str"},
        "access": {"type": "dict", "default": {}},
    }
    module = AnsibleModule(options, supports_check_mode=True)
    config, is_query = Config(expected={}, **module.params["access"]), module.params["state"] == "query"
    converge(module, lambda changes: release.look(config) if is_query else release.release(config, changes))


if __name__ == "__main__":
    main()
