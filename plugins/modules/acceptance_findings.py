#!/usr/bin/python
# Copyright: The gpufleet.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Give a node its findings from the comparison."""

from __future__ import annotations

DOCUMENTATION = r"""
module: acceptance_findings
short_description: Give a node its findings from the comparison
version_added: 0.2.0
author: The gpufleet.cluster maintainers (@gpufleet)
description:
  - Internal to the role C(acceptance). It runs on the controller.
"""

EXAMPLES = r"""
- name: Give a node its findings from the comparison
  gpufleet.cluster.acceptance_findings:
"""

RETURN = r"""
findings:
  description: Those of the comparison, and one more if the GPUs were not loaded.
  returned: success
  type: list
  elements: dict
is_complete:
  description: Whether every part of the load has run to its end on every GPU.
  returned: success
  type: bool
"""
