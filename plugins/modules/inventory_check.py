#!/usr/bin/python
# Copyright: The gpufleet.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Fail a run that selects no node."""

from __future__ import annotations

DOCUMENTATION = r"""
module: inventory_check
short_description: Fail a run that selects no node
version_added: 0.1.0
author: The gpufleet.cluster maintainers (@gpufleet)
description:
  - It runs on the controller, and names the likely cause. The group C(gpu_nodes) must have a host.
options:
  groups:
    description: One of the selected hosts must be in one of these.
    type: list
    elements: str
    required: true
"""

EXAMPLES = r"""
- name: Fail a run that selects no node
  gpufleet.cluster.inventory_check:
    groups: [gpu_nodes]
"""

RETURN = r"""
msg:
  description: The cause.
  returned: failure
  type: str
"""
