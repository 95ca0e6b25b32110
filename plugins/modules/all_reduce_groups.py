#!/usr/bin/python
# Copyright: The gpufleet.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Choose the groups for the next round of all-reduces."""

from __future__ import annotations

DOCUMENTATION = r"""
module: all_reduce_groups
short_description: Choose the groups for the next round of all-reduces
version_added: 0.1.0
author: The gpufleet.cluster maintainers (@gpufleet)
description:
  - Internal to the role C(nccl_test). It runs once, on the controller.
options:
  step:
    description:
      - V(first) makes the first round. V(next) reads a round's results, and makes the next round or the findings.
      - V(started) notes when all nodes had started, from which the round's deadline is counted.
    type: str
    choices: [first, started, next]
    required: true
"""

EXAMPLES = r"""
- name: Choose the first groups
  gpufleet.cluster.all_reduce_groups:
    step: first
  run_once: true
"""

RETURN = r"""
has_round:
  description: Whether there is a round to run.
  returned: for V(first) and V(next)
  type: bool
"""
