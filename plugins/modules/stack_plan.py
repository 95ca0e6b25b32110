#!/usr/bin/python
# Copyright: The gpufleet.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Read a node's settings and resolve its stack."""

from __future__ import annotations

DOCUMENTATION = r"""
module: stack_plan
short_description: Read a node's settings and resolve its stack
version_added: 0.1.0
author: The gpufleet.cluster maintainers (@gpufleet)
extends_documentation_fragment:
  - gpufleet.cluster.attributes.info
description:
  - Probes the node, turns the variables into typed settings, and works out the packages and the repositories.
  - Internal to the role C(gpufleet). Use the role.
options:
  settings:
    description: Values that take the place of the inventory's.
    type: dict
    default: {}
  swaps:
    description: For an upgrade, which drains the node first. Nothing is deferred because of the loaded driver.
    type: bool
    default: false
  workloads:
    description: With O(swaps), whether the node's own workloads, such as Python environments, are planned too.
    type: bool
    default: false
  locks:
    description: For the lock file. The sets have all that a bare node would get, and a stale lock is no blocker.
    type: bool
    default: false
  kernel:
    description: The C(release) and the C(packages) of a kernel to move to.
    type: dict
"""

EXAMPLES = r"""
- name: Resolve the stack
  gpufleet.cluster.stack_plan:
  register: _gpufleet_plan
"""

RETURN = r"""
findings:
  description: Findings, each with C(check), C(status), C(subject), C(expected), C(found) and C(remedy).
  returned: success
  type: list
  elements: dict
"""
