#!/usr/bin/python
# Copyright: The gpufleet.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Drain or resume a node in Slurm or Kubernetes."""

from __future__ import annotations

DOCUMENTATION = r"""
module: node_drain
short_description: Drain or resume a node in Slurm or Kubernetes
version_added: 0.1.0
author: The gpufleet.cluster maintainers (@gpufleet)
extends_documentation_fragment:
  - gpufleet.cluster.attributes
  - gpufleet.cluster.ignored_work
description:
  - Internal to the role C(drain). Use the role.
options:
  state:
    description: V(resumed) lifts a drain that this collection set, and leaves any other.
    type: str
    choices: [drained, resumed]
    default: drained
  name:
    description: The node's name in the scheduler.
    type: str
  owner:
    description: Each owner but V(operator) lifts and relabels only its own drains.
    type: str
    choices: [operator, upgrade, maintenance, acceptance]
    default: operator
  reason:
    description: What the scheduler shows. With V(resumed), only a drain with this reason is lifted.
    type: str
  relabel:
    description: Whether an earlier drain by this collection gets the new reason.
    type: bool
    default: true
  timeout:
    description: Seconds to wait before failing with the blockers. With V(0) it checks once, and only returns them.
    type: int
    default: 0
  since:
    description: When the waiting began, as an earlier task returned it, so that several tasks share one deadline.
    type: float
  kill:
    description: At the deadline, end the remaining jobs, and wait a little longer. A disruption budget still holds.
    type: bool
    default: false
  part:
    description:
      - V(local) runs on the node. It tells Slurm, and waits for jobs, logins and containers.
      - V(kubernetes) runs wherever kubectl can reach the API server. It cordons the node, evicts the pods that a
        ReplicaSet or a StatefulSet will replace, and waits for the others to finish.
    type: str
    choices: [local, kubernetes]
    default: local
  kubeconfig:
    description: By default that of kubeadm, k3s, RKE2, MicroK8s, k0s or the kubelet, or else kubectl's own.
    type: path
  schedulers:
    description: For V(local), the node's schedulers. V(auto) looks at which daemons run or are enabled.
    type: list
    elements: str
    choices: [auto, slurm, kubernetes, none]
    default: [auto]
"""

EXAMPLES = r"""
- name: Drain or resume a node in Slurm or Kubernetes
  gpufleet.cluster.node_drain:
    reason: new fans
    timeout: 3600
"""

RETURN = r"""
blockers:
  description: What the drain or the resume is still waiting for.
  returned: success
  type: list
remedy:
  description: How to go ahead regardless, where a setting or a file on the node allows that.
  returned: for V(local) with V(drained)
  type: str
stays_closed:
  description: With V(resumed), the reason of a drain that was left in place, or null.
  returned: success
  type: str
since:
  description: When the waiting began.
  returned: success
  type: float
is_dry_run:
  description: Whether the task ran in check mode.
  returned: without O(timeout)
  type: bool
schedulers:
  description: The node's schedulers.
  returned: for V(local)
  type: list
hostname:
  description: The name that the kubelet has given the node, or null without Kubernetes.
  returned: for V(local)
  type: str
"""

from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._core.files import Changes
from ..module_utils._core.module import converge
from ..module_utils._drain import kubernetes, local
from ..module_utils._drain.model import OPTIONS, Request
from ..module_utils._guard.model import IGNORED_WORK


def main() -> None:
    schedulers = ["auto", "slurm", "kubernetes", "none"]
    options = {
        **OPTIONS,
        **IGNORED_WORK,
        "part": {"type": "str", "choices": ["local", "kubernetes"], "default": "local"},
        "schedulers": {"type": "list", "elements": "str", "choices": schedulers, "default": ["auto"]},
        "kubeconfig": {"type": "path"},
    }
    module = AnsibleModule(options, required_if=[("part", "kubernetes", ["name"])], supports_check_mode=True)
    params = module.params

    def work(changes: Changes) -> dict[str, Any]:
        request = Request.from_params(params)
        if params["part"] == "kubernetes":
            return kubernetes.converge(params["state"], params["kubeconfig"], request, changes)
        return local.converge(params["state"], params["schedulers"], request, changes, params["ignored_work"])

    converge(module, work)


if __name__ == "__main__":
    main()
