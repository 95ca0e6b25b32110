#!/usr/bin/python
# Copyright: The gpufleet.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Fail a run whose inventory, limit or tags are at fault."""

from __future__ import annotations

DOCUMENTATION = r"""
module: inventory_check
short_description: Fail a run whose inventory, limit or tags are at fault
version_added: 0.1.0
author: The gpufleet.cluster maintainers (@gpufleet)
description:
  - It runs on the controller, and names the likely cause. C(gpu_nodes) or C(gpu_clients) must have a host.
  - Internal to the playbooks.
options:
  playbook:
    description: The name of the collection's playbook that is about to run. Give either this or O(groups).
    type: str
  groups:
    description: One of the selected hosts must be in one of these.
    type: list
    elements: str
"""

EXAMPLES = r"""
- name: Fail a run whose inventory, limit or tags are at fault
  gpufleet.cluster.inventory_check:
    playbook: verify
"""

RETURN = r"""
msg:
  description: The cause.
  returned: failure
  type: str
"""
