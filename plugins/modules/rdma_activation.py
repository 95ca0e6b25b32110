#!/usr/bin/python
# Copyright: The gpufleet.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Load the RDMA modules, set up GPUDirect and IPoIB, and check the limit on locked memory."""

from __future__ import annotations

DOCUMENTATION = r"""
module: rdma_activation
short_description: Load the RDMA modules, set up GPUDirect and IPoIB, and check the limit on locked memory
version_added: 0.1.0
author: The gpufleet.cluster maintainers (@gpufleet)
extends_documentation_fragment:
  - gpufleet.cluster.attributes
description:
  - Does its work now and arranges it for each boot, without reloading systemd.
  - It unloads no module and restarts no service. Where a reboot or a restart must come first, the work is pending.
options:
  kind:
    description: As for M(gpufleet.cluster.rdma_stack).
    type: str
    choices: [inbox, ofed, site, none]
    required: true
  gpudirect:
    description: The GPUDirect RDMA method that must work. With V(auto) either will do, and having neither is a warning.
    type: str
    choices: [auto, dmabuf, peermem, none]
    default: none
  loads_peermem:
    description: Whether to load nvidia-peermem where an OFED is installed.
    type: bool
    default: false
  memlock_services:
    description: The services whose running process is checked, without C(.service). Unset, the limit is not checked.
    type: list
    elements: str
  ipoib:
    description: The IPoIB interfaces. An address that an earlier run added and that is not listed is removed.
    type: list
    elements: dict
    default: []
    suboptions:
      interface:
        description: Its name, or the PCI address of its adapter.
        type: str
        required: true
      addresses:
        description: Its addresses, each with a prefix length.
        type: list
        elements: str
      mtu:
        description: Its MTU. Unset, it is left as it is.
        type: int
  progress:
    description: What the earlier tasks of the run did.
    type: dict
    default: {}
    suboptions:
      deferred:
        description: Whether they put off the stack's packages or the driver's rebuild, so that what follows only warns.
        type: bool
        default: false
      foreseen:
        description: In check mode, whether a real run would have no reboot pending.
        type: bool
        default: false
      rebooted:
        description: In check mode, whether a real run would have rebooted the node.
        type: bool
        default: false
      changed:
        description: In check mode, whether a real run would have changed the stack's packages or rebuilt the driver.
        type: bool
        default: false
      ofed:
        description: In check mode, what M(gpufleet.cluster.rdma_stack) returned under this name.
        type: str
"""

EXAMPLES = r"""
- name: Load the stack and give a port an address
  gpufleet.cluster.rdma_activation:
    kind: inbox
    gpudirect: dmabuf
    ipoib:
      - interface: "0000:29:00.0"
        addresses: [10.10.0.1/16]
        mtu: 4092
"""

RETURN = r"""
findings:
  description: Findings, each with C(check), C(status), C(subject), C(expected), C(found) and C(remedy).
  returned: always
  type: list
  elements: dict
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._core.module import converge
from ..module_utils._rdma import activation_step


def main() -> None:
    module = AnsibleModule(activation_step.OPTIONS, supports_check_mode=True)
    converge(module, lambda changes: activation_step.apply(module.params, changes))


if __name__ == "__main__":
    main()
