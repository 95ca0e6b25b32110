#!/usr/bin/python
# Copyright: The gpufleet.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Find out whether and how a node can take part in an all-reduce."""

from __future__ import annotations

DOCUMENTATION = r"""
module: all_reduce_info
short_description: Find out whether and how a node can take part in an all-reduce
version_added: 0.1.0
author: The gpufleet.cluster maintainers (@gpufleet)
extends_documentation_fragment:
  - gpufleet.cluster.active
  - gpufleet.cluster.rails
description:
  - Internal to the roles C(nccl_test) and C(frameworks).
options:
  check:
    description: The check that a finding is filed under.
    type: str
    required: true
"""

EXAMPLES = r"""
- name: Find out whether and how a node can take part in an all-reduce
  gpufleet.cluster.all_reduce_info:
    check: nccl.all_reduce
"""

RETURN = r"""
gpus:
  description: The models of the GPUs that can take part. Empty if the node cannot.
  returned: success
  type: list
address:
  description: Where other nodes reach it.
  returned: success
  type: str
environment:
  description: Its GPUs, its adapters and its interface, as variables for NCCL, Gloo and Open MPI.
  returned: success
  type: dict
has_rails:
  description: Whether it has RDMA ports that NCCL should use.
  returned: success
  type: bool
nvlink_domain:
  description: The same on nodes that NVLink connects, and on all that it does not.
  returned: if the node can take part
  type: str
findings:
  description: Findings, each with C(check), C(status), C(subject), C(expected), C(found) and C(remedy).
  returned: success
  type: list
"""

from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._collectives import nccl_conf
from ..module_utils._core.files import Changes
from ..module_utils._core.findings import UNTESTED, finding
from ..module_utils._core.module import converge
from ..module_utils._cuda_check import idle


def main() -> None:
    options = {"check": {"type": "str", "required": True}, **idle.OPTIONS, **nccl_conf.OPTIONS}
    module = AnsibleModule(options, supports_check_mode=True)

    def work(changes: Changes) -> dict[str, Any]:
        access = idle.ask(module.params, module.check_mode, is_heavy=True)
        if access.obstacle:
            changes.findings.append(access.refusal(module.params["check"], "all-reduce"))
            changes.findings.append(finding(UNTESTED, "warn", "not tested", "", access.obstacle, access.remedy))
            return {"gpus": [], "address": None, "environment": {}, "has_rails": False}
        name, address = nccl_conf.interface(module.params["address"])
        ports = nccl_conf.ports(module.params)
        derived = {"NCCL_IB_HCA": ports["nccl_ib_hca"], **nccl_conf.resolve(["NCCL_SOCKET_IFNAME=auto"], module.params)}
        derived.update(dict.fromkeys(("GLOO_SOCKET_IFNAME", "OMPI_MCA_btl_tcp_if_include"), name))
        environment = {**access.environment(), **{key: value for key, value in derived.items() if value}}
        return {
            "gpus": [gpu["name"] for gpu in access.gpus],
            "address": address,
            "environment": environment,
            "has_rails": ports["has_rails"],
            "nvlink_domain": "{fabric_cluster_uuid}/{fabric_clique_id}".format_map(access.gpus[0]),
        }

    converge(module, work)


if __name__ == "__main__":
    main()
