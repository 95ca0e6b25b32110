#!/usr/bin/python
# Copyright: The gpufleet.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Load the installed driver and start its services."""

from __future__ import annotations

DOCUMENTATION = r"""
module: driver_activation
short_description: Load the installed driver and start its services
version_added: 0.1.0
author: The gpufleet.cluster maintainers (@gpufleet)
extends_documentation_fragment:
  - gpufleet.cluster.attributes
description:
  - Loads modules, now and at boot, and enables and starts services without reloading systemd.
  - It never unloads or swaps a module. Where a reboot must come first, the work is returned as pending.
options:
  modules:
    description: The kernel modules to load.
    type: list
    elements: str
    required: true
  services:
    description: The units to enable and start.
    type: list
    elements: str
    default: []
  persistenced:
    description: False stops and disables nvidia-persistenced on an idle node, if an earlier call has kept it running.
    type: bool
    version_added: 0.2.0
  foreseen:
    description: In check mode, whether a real run would by now have a driver to use, so that the work is not pending.
    type: bool
    default: false
"""

EXAMPLES = r"""
- name: Load the driver and start Fabric Manager
  gpufleet.cluster.driver_activation:
    modules: [nvidia, nvidia_uvm]
    services: [nvidia-fabricmanager.service]
"""

RETURN = r"""
findings:
  description: Findings, each with C(check), C(status), C(subject), C(expected), C(found) and C(remedy).
  returned: always
  type: list
  elements: dict
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._boot import activation
from ..module_utils._core.module import converge


def main() -> None:
    options = {
        "modules": {"type": "list", "elements": "str", "required": True},
        "services": {"type": "list", "elements": "str", "default": []},
        "persistenced": {"type": "bool"},
        "foreseen": {"type": "bool", "default": False},
    }
    module = AnsibleModule(options, supports_check_mode=True)
    converge(module, lambda changes: activation.apply(module.params, changes))


if __name__ == "__main__":
    main()
