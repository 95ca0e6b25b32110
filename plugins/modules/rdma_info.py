#!/usr/bin/python
# Copyright: The gpufleet.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Describe a node's RDMA ports."""

from __future__ import annotations

DOCUMENTATION = r"""
module: rdma_info
short_description: Describe a node's InfiniBand and RoCE ports
version_added: 0.1.0
author: The gpufleet.cluster maintainers (@gpufleet)
extends_documentation_fragment:
  - gpufleet.cluster.attributes.info
description:
  - Reads sysfs, so it needs none of the RDMA tools. It does not fail because a port is down or an adapter hangs.
  - Without root, NVSwitch management ports cannot be told from others.
options:
  rails:
    description:
      - The compute ports in order, each a device or a PCI address, with C(:PORT) where that is not 1.
      - Left out, they are found by card and by place on the PCI tree.
    type: list
    elements: str
    default: []
  rail_count:
    description: How many compute cards the machine has. One that is missing then leaves a gap in the numbers.
    type: int
  perftest:
    description: The name or path under which to look for C(ib_write_bw).
    type: path
    default: ib_write_bw
  timeout:
    description: Seconds that reading the adapters may take.
    type: float
    default: 30
"""

EXAMPLES = r"""
- name: Find the rails
  gpufleet.cluster.rdma_info:
  register: rdma
"""

RETURN = r"""
status:
  description: V(ok), V(no_adapters), V(driver_not_loaded) (an adapter is on the bus and has no port) or V(timeout).
  returned: always
  type: str
ports:
  description:
    - In the order of the PCI bus. A value that does not apply, or that the port does not report, is null.
    - C(device), C(port), C(link_layer), C(state) (V(down), V(init), V(armed) or V(active)), C(physical_state),
      C(rate_gbps), C(pci_address), C(pci_id), C(firmware), C(numa_node), C(netdev), C(is_virtual_function),
      C(is_switch_management), C(nearest_gpu), C(network), and C(rail), its place among the compute ports from 0.
    - Of its card, C(card_functions), C(is_bond), C(chip_guid), and C(bridges), from the root port down.
    - C(links_to_memory) and C(links_to_gpu) are the PCIe links on the way to the host's memory and to the nearest GPU,
      each with C(name), C(gbps), the payload that it is built for, and C(trained_gbps).
    - For InfiniBand, C(guid), C(subnet_prefix), C(lid) and C(sm_lid).
    - For RoCE, C(gid_index) and C(address), of the RoCE v2 GID with an IPv4 address if there is one.
  returned: always
  type: list
  elements: dict
gpus:
  description: The C(address), C(pci_id), C(bridges) and C(numa_node) of each GPU of the commonest model.
  returned: always
  type: list
  elements: dict
dead_cards:
  description: The same of each card that is on the bus and has no RDMA device.
  returned: always
  type: list
  elements: dict
has_rails:
  description: Whether RV(nccl_ib_hca) names a port, or a compute port is an EFA.
  returned: always
  type: bool
nccl_ib_hca:
  description:
    - The compute ports as an exact-match value for C(NCCL_IB_HCA), or null.
    - Without O(rails) or O(rail_count), those with no link are left out.
  returned: always
  type: str
  sample: "=mlx5_0:1,mlx5_3:1"
address:
  description: The IPv4 address of the interface that has the default route, or else of the first that has one.
  returned: always
  type: str
listening_ports:
  description: The TCP ports that are taken.
  returned: always
  type: list
  elements: int
peermem_loaded:
  description: Whether the module nvidia-peermem is loaded.
  returned: always
  type: bool
perftest:
  description: The path of C(ib_write_bw), or null.
  returned: always
  type: str
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._core.runner import which
from ..module_utils._fabric import survey


def main() -> None:
    options = {
        "rails": {"type": "list", "elements": "str", "default": []},
        "rail_count": {"type": "int"},
        "perftest": {"type": "path", "default": "ib_write_bw"},
        "timeout": {"type": "float", "default": 30},
    }
    module = AnsibleModule(options, supports_check_mode=True)
    rails, rail_count, perftest, timeout_s = (module.params[name] for name in options)
    module.exit_json(changed=False, perftest=which(perftest), **survey.take(rails, rail_count, timeout_s))


if __name__ == "__main__":
    main()
