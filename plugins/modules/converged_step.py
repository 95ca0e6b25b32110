#!/usr/bin/python
# Copyright: The gpufleet.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Call a module, unless the shared round trip has its result already."""

from __future__ import annotations

DOCUMENTATION = r"""
module: converged_step
short_description: Call a module, unless the shared round trip has its result already
version_added: 0.1.0
author: The gpufleet.cluster maintainers (@gpufleet)
description:
  - The action of each module that M(gpufleet.cluster.converged_steps) can run. No task calls it by this name.
"""

EXAMPLES = r"""
- name: Block nouveau, through this action
  gpufleet.cluster.nouveau_block:
    blocked: true
"""
