#!/usr/bin/python
# Copyright: The gpufleet.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Tune the host with a tuned profile, kernel parameters and limits."""

from __future__ import annotations

DOCUMENTATION = r"""
module: host_tuning
short_description: Tune the host with a tuned profile, kernel parameters and limits
version_added: 0.1.0
author: The gpufleet.cluster maintainers (@gpufleet)
extends_documentation_fragment:
  - gpufleet.cluster.attributes
  - gpufleet.cluster.peer_traffic
description:
  - Writes and activates a tuned profile, sets kernel parameters and the limits of logins, and compares the live values.
  - Each key has one owner, and a file that overrides one is named.
  - It does not start tuned where that would turn forwarding off, and changes no live value under a job. Such work is
    returned as pending.
  - It checks ACS and the IOMMU, which M(gpufleet.cluster.tuning_preparation) sets.
options:
  profile:
    description:
      - V(auto) leaves alone a profile that the site has chosen, and otherwise picks V(roce) or V(compute).
      - V(none) reverts the profile.
    type: str
    choices: [auto, compute, roce, none]
    default: auto
  governor:
    description: The CPU governor, or V(none). Unset, V(performance) where the node offers it.
    type: str
  transparent_hugepages:
    description: Unset, they are left alone.
    type: str
    choices: [always, madvise, never]
  interfaces:
    description: The interfaces of the RoCE profile. If empty, the RoCE ports of 25 Gb/s or more.
    type: list
    elements: str
    default: []
  queue_length:
    description: Their transmit queue length. Unset, at least 10000.
    type: int
  channels:
    description: Their number of combined channels. Unset, the driver's.
    type: int
  sysctl:
    description: Kernel parameters by name. A null keeps the profile away from that key.
    type: dict
    default: {}
  limits:
    description: Soft and hard limits of logins, of C(nofile), C(nproc), C(stack) and C(core). A null sets none.
    type: dict
    default: {}
  tuned_foreseen:
    description: In check mode, whether a real run would by now have installed tuned.
    type: bool
    default: false
  reboot_foreseen:
    description: In check mode, whether a real run would by now have rebooted, if it had to.
    type: bool
    default: false
"""

EXAMPLES = r"""
- name: Tune a node on RoCE
  gpufleet.cluster.host_tuning:
    profile: roce
    channels: 16
    sysctl:
      vm.swappiness: 1
"""

RETURN = r"""
findings:
  description: Findings, each with C(check), C(status), C(subject), C(expected), C(found) and C(remedy).
  returned: always
  type: list
  elements: dict
reboot_reasons:
  description: Why the node needs a reboot.
  returned: when it needs one
  type: list
  elements: str
reboot_for:
  description: The same reasons, each with its C(kind) and C(details).
  returned: when it needs one
  type: list
  elements: dict
"""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._core.module import converge
from ..module_utils._tuning import step


def main() -> None:
    module = AnsibleModule(step.OPTIONS, supports_check_mode=True)
    converge(module, lambda changes: step.apply(module.params, changes))


if __name__ == "__main__":
    main()
