#!/usr/bin/python
# Copyright: The gpufleet.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Take a node through one step of a round of all-reduces."""

from __future__ import annotations

DOCUMENTATION = r"""
module: all_reduce_round
short_description: Take a node through one step of a round of all-reduces
version_added: 0.1.0
author: The gpufleet.cluster maintainers (@gpufleet)
description:
  - Internal to the role C(nccl_test). It calls M(gpufleet.cluster.all_reduce_ranks) with the node's share of the round.
options:
  step:
    description:
      - V(lead) starts the first node of each group, and V(join) the others. V(collect) waits for the node's ranks.
      - V(result) gives the node its findings, after the last round.
    type: str
    choices: [lead, join, collect, result]
    required: true
"""

EXAMPLES = r"""
- name: Start the first node of each group
  gpufleet.cluster.all_reduce_round:
    step: lead
"""

RETURN = r"""
findings:
  description: Findings, each with C(check), C(status), C(subject), C(expected), C(found) and C(remedy).
  returned: for V(result)
  type: list
figures:
  description: For the report, the bus bandwidth of the node alone, in a pair and with its whole team.
  returned: for V(result)
  type: list
"""
