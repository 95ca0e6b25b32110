#!/usr/bin/python
# Copyright: The gpufleet.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Write a node's support bundle on the controller."""

from __future__ import annotations

DOCUMENTATION = r"""
module: bundle_file
short_description: Write a node's support bundle on the controller
version_added: 0.1.0
author: The gpufleet.cluster maintainers (@gpufleet)
description:
  - Packs what M(gpufleet.cluster.bundle_parts) has read, under a summary. Fails if the node gave no logs.
  - Internal to the role C(bundle). Use the role.
attributes:
  check_mode:
    description: Writes nothing.
    support: full
  diff_mode:
    description: Changes no node, so there is no diff.
    support: N/A
"""

EXAMPLES = r"""
- name: Write a node's support bundle on the controller
  gpufleet.cluster.bundle_file:
  register: _bundle_file
"""

RETURN = r"""
path:
  description: The bundle. In check mode, its folder.
  returned: success
  type: str
unanswered:
  description: The parts that failed, did not answer or were not run.
  returned: success
  type: list
  elements: str
"""
