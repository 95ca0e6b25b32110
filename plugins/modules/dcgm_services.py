#!/usr/bin/python
# Copyright: The gpufleet.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Keep DCGM's host engine and its exporter running."""

from __future__ import annotations

DOCUMENTATION = r"""
module: dcgm_services
short_description: Keep DCGM's host engine and its exporter running
version_added: 0.1.0
author: The gpufleet.cluster maintainers (@gpufleet)
extends_documentation_fragment:
  - gpufleet.cluster.attributes
description:
  - It waits for the driver to be loaded, and neither reloads systemd nor restarts a service under a job.
options:
  exporter_listen:
    description: Where the exporter listens, as C(ADDRESS:PORT) or C(:PORT). Unset, the exporter is left alone.
    type: str
  stopped:
    description:
      - The services to stop and disable, since they have been turned off. The host engine waits for an idle node.
    type: list
    elements: str
    choices: [exporter, engine]
    default: []
    version_added: 0.2.0
  foreseen:
    description: For check mode. A real run would have loaded the driver by now.
    type: bool
    default: false
"""

EXAMPLES = r"""
- name: Keep DCGM's host engine and its exporter running
  gpufleet.cluster.dcgm_services:
    exporter_listen: ":9400"
"""

RETURN = r"""
findings:
  description: Findings, each with C(check), C(status), C(subject), C(expected), C(found) and C(remedy).
  returned: success
  type: list
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._core.files import Changes
from ..module_utils._core.module import converge
from ..module_utils._dcgm import services


def main() -> None:
    options = {
        "exporter_listen": {"type": "str"},
        "stopped": {"type": "list", "elements": "str", "choices": ["exporter", "engine"], "default": []},
        "foreseen": {"type": "bool", "default": False},
    }
    module = AnsibleModule(options, supports_check_mode=True)
    listen, stopped, assume_driver = (module.params[name] for name in options)

    def work(changes: Changes) -> None:
        if "exporter" in stopped:
            services.stop_exporter(changes)
        if "engine" in stopped:
            services.stop_engine(changes)
        else:
            services.converge(None if "exporter" in stopped else listen, assume_driver, changes)

    converge(module, work)


if __name__ == "__main__":
    main()
