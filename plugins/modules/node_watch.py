#!/usr/bin/python
# Copyright: The gpufleet.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Install or remove the node's watch over its own health."""

from __future__ import annotations

DOCUMENTATION = r"""
module: node_watch
short_description: Install or remove the node's watch over its own health
version_added: 0.2.0
author: The gpufleet.cluster maintainers (@gpufleet)
extends_documentation_fragment:
  - gpufleet.cluster.attributes
  - gpufleet.cluster.archive
description:
  - Internal to the role C(health_watch). Use the role.
options:
  config:
    description: Set by the action plugin. The watch's settings, or unset to remove the watch.
    type: dict
"""

EXAMPLES = r"""
- name: Install or remove the watch, as the plan says
  gpufleet.cluster.node_watch:
"""

RETURN = r"""
findings:
  description: A scheduler that the watch could not ask, and work that was put off.
  returned: always
  type: list
  elements: dict
"""

from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._core import archive
from ..module_utils._core.files import Changes
from ..module_utils._core.module import converge
from ..module_utils._watch import installation, units
from ..module_utils._watch.config import Config


def main() -> None:
    module = AnsibleModule({**archive.OPTIONS, "config": {"type": "dict"}}, supports_check_mode=True)

    def work(changes: Changes) -> dict[str, Any]:
        offered = archive.Archive.from_params(module.params)
        if module.params["config"] is None:
            installation.remove(changes)
        elif offered.must_be_sent(units.program(), changes.check_mode):
            return archive.REQUEST
        else:
            installation.install(Config(**module.params["config"]), offered, changes)
        return {}

    converge(module, work)


if __name__ == "__main__":
    main()
