#!/usr/bin/python
# Copyright: The gpufleet.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Plan one node's upgrade or rollback, and compare its health before and after."""

from __future__ import annotations

DOCUMENTATION = r"""
module: upgrade_node
short_description: Plan one node's upgrade or rollback, and compare its health before and after
version_added: 0.1.0
author: The gpufleet.cluster maintainers (@gpufleet)
extends_documentation_fragment:
  - gpufleet.cluster.attributes.info
  - gpufleet.cluster.repositories.sources
description:
  - Internal to the role C(upgrade). Use the role.
options:
  step:
    description:
      - V(plan) works out what would change, and runs the passive checks if anything would.
      - V(baseline) returns the result of the last verification, for the journal.
      - V(gate) fails for a new fault, a new warning or a figure that has become worse.
      - V(maintenance_gate) also fails for an old fault that would hurt a job.
      - V(rollback_gate) fails only for a new fault.
    type: str
    choices: [plan, baseline, gate, maintenance_gate, rollback_gate]
    required: true
  kinds:
    description: For V(plan), any of V(driver), V(kernel) and V(ofed), or V(maintenance). Empty for a rollback.
    type: list
    elements: str
    default: []
  journal:
    description: For a gate, what the module that writes the node's journal returned.
    type: dict
"""

EXAMPLES = r"""
- name: Plan the node's driver upgrade
  gpufleet.cluster.upgrade_node:
    step: plan
    kinds: [driver]
"""

RETURN = r"""
operation:
  description: V(upgrade), V(rollback), V(release), V(none) or V(left_out).
  returned: for V(plan), unless the node is blocked
  type: str
lines:
  description: The node's part of the printed plan.
  returned: with RV(operation)
  type: list
versions_from:
  description: The version of each component before the operation.
  returned: with RV(operation)
  type: dict
versions_to:
  description: The version that each component is to have.
  returned: with RV(operation)
  type: dict
faults:
  description: The passive checks that the node fails now. They decide whether it may be the canary.
  returned: with RV(operation)
  type: list
baseline:
  description: The C(findings) and the C(versions) of the last verification.
  returned: for V(baseline)
  type: dict
regressions:
  description: The findings that fail the gate.
  returned: for V(gate) and V(rollback_gate)
  type: list
findings:
  description:
    - For V(plan), the blockers.
    - For V(rollback_gate), what is still worse than before the upgrade, and keeps the node drained.
  returned: except for V(baseline)
  type: list
"""
