#!/usr/bin/python
# Copyright: The gpufleet.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""List the security updates that the collection's holds keep back."""

from __future__ import annotations

DOCUMENTATION = r"""
module: security_updates_info
short_description: List the security updates that the collection's holds keep back
version_added: 0.2.0
author: The gpufleet.cluster maintainers (@gpufleet)
extends_documentation_fragment:
  - gpufleet.cluster.attributes.info
description:
  - Reads the node's own package lists. It uses no network, and refreshes nothing.
  - Internal to C(audit.yml). Use the playbook.
options:
  origins:
    description: By package set, the origin that it takes its packages from. The action sets this.
    type: dict
    default: {}
  of_any_origin:
    description: The packages that may come from another origin than their set's. The action sets this.
    type: list
    elements: str
    default: []
"""

EXAMPLES = r"""
- name: Look for security updates of what is held
  gpufleet.cluster.security_updates_info:
  register: _package_holds_updates_outcome
"""

RETURN = r"""
findings:
  description: Findings, each with C(check), C(status), C(subject), C(expected), C(found) and C(remedy).
  returned: success
  type: list
  elements: dict
"""

from dataclasses import asdict
from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._core.errors import GpufleetError
from ..module_utils._core.files import Changes
from ..module_utils._core.module import converge
from ..module_utils._packages import security_updates
from ..module_utils._probes import kernels


def main() -> None:
    options = {
        "origins": {"type": "dict", "default": {}},
        "of_any_origin": {"type": "list", "elements": "str", "default": []},
    }
    module = AnsibleModule(options, supports_check_mode=True)
    origins, of_any_origin = (module.params[name] for name in options)

    def work(_changes: Changes) -> dict[str, Any]:
        try:
            return {"survey": asdict(security_updates.survey(origins, of_any_origin, kernels.running()))}
        except GpufleetError as error:
            return {"unreadable": {"problem": error.problem, "remedy": error.remedy}}

    converge(module, work)


if __name__ == "__main__":
    main()
