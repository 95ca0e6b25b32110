#!/usr/bin/python
# Copyright: The gpufleet.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Plan a rollout, start each batch, and print the summary."""

from __future__ import annotations

DOCUMENTATION = r"""
module: upgrade_rollout
short_description: Plan a rollout, start each batch, and print the summary
version_added: 0.1.0
author: The gpufleet.cluster maintainers (@gpufleet)
extends_documentation_fragment:
  - gpufleet.cluster.attributes.info
description:
  - Internal to the role C(upgrade). Use the role.
options:
  step:
    description:
      - What to do. It runs once for all hosts.
      - V(plan) fails for a blocker on any host. V(batch) and V(summary) write the report, as does a V(plan) that fails.
    type: str
    choices: [plan, batch, summary]
    required: true
  batch:
    description: For V(batch), the hosts of the next batch.
    type: list
    elements: str
"""

EXAMPLES = r"""
- name: Plan a rollout, start each batch, and print the summary
  gpufleet.cluster.upgrade_rollout:
    step: plan
  run_once: true
"""

RETURN = r"""
order:
  description: For V(plan), the C(canary) and the hosts of each of the C(batches).
  returned: success
  type: dict
hosts:
  description: For V(batch), the hosts that may start. Empty once the rollout has stopped.
  returned: success
  type: list
has_ended:
  description: For V(summary), whether no node is left to do.
  returned: unless it is a dry run
  type: bool
failing:
  description: For V(summary), the hosts that are to fail the playbook.
  returned: success
  type: list
"""
