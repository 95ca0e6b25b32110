#!/usr/bin/python
# Copyright: The gpufleet.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Install and hold an RDMA stack, and lift the limit on locked memory."""

from __future__ import annotations

DOCUMENTATION = r"""
module: rdma_stack
short_description: Install and hold an RDMA stack, and lift the limit on locked memory
version_added: 0.1.0
author: The gpufleet.cluster maintainers (@gpufleet)
extends_documentation_fragment:
  - gpufleet.cluster.attributes
  - gpufleet.cluster.package_set.sets
  - gpufleet.cluster.repositories.sources
description:
  - Keeps the stack's packages as M(gpufleet.cluster.pinned_packages) does. A transaction that would swap a loaded OFED
    is returned as pending, with the modules and mounts that depend on it.
  - It builds an OFED for the running and the next kernel, and asks the reboot step to load it. It never restarts
    openibd.
options:
  kind:
    description:
      - V(inbox) or V(ofed) for a stack that the one item of O(sets) holds.
      - V(site) for one that is someone else's, to which that item may add tools. V(none) reverts the settings.
    type: str
    choices: [inbox, ofed, site, none]
    required: true
  swap:
    description: Whether a loaded OFED may be replaced on disk. The upgrade sets it, once the node is drained.
    type: bool
    default: false
  memlock_services:
    description: The services whose limit is lifted with that of logins, without C(.service). Unset, no limit is.
    type: list
    elements: str
  lock_timeout:
    description: Seconds to wait for the dpkg lock.
    type: int
    default: 600
"""

EXAMPLES = r"""
- name: Install the distribution's stack
  gpufleet.cluster.rdma_stack:
    kind: inbox
    sets:
      - name: rdma
        packages: [rdma-core, ibverbs-providers]
    memlock_services: [slurmd]
"""

RETURN = r"""
findings:
  description: Findings, each with C(check), C(status), C(subject), C(expected), C(found) and C(remedy).
  returned: always
  type: list
  elements: dict
packages:
  description: The version of each member of the set.
  returned: success
  type: dict
steps:
  description: The transaction, as a C(name) with the versions C(before) and C(after) for each package in it.
  returned: success
  type: list
  elements: dict
pending:
  description: Whether the transaction was put off.
  returned: success
  type: bool
ofed:
  description: The release of the OFED that is installed, or in check mode would be. Empty for none.
  returned: success
  type: str
  sample: 25.10-1.7.1
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._core.module import converge
from ..module_utils._rdma import stack_step


def main() -> None:
    module = AnsibleModule(stack_step.OPTIONS, supports_check_mode=True)
    converge(module, lambda changes: stack_step.apply(module.params, changes))


if __name__ == "__main__":
    main()
