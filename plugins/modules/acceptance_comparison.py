#!/usr/bin/python
# Copyright: The gpufleet.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Compare loaded GPUs with like ones."""

from __future__ import annotations

DOCUMENTATION = r"""
module: acceptance_comparison
short_description: Compare loaded GPUs with like ones
version_added: 0.2.0
author: The gpufleet.cluster maintainers (@gpufleet)
description:
  - Internal to the role C(acceptance). It runs on the controller.
options:
  final:
    description: Whether the retests have run. It then stores the results that have passed.
    type: bool
    default: false
  alone:
    description: Whether to take only this host, and not all those of the play.
    type: bool
    default: false
"""

EXAMPLES = r"""
- name: Compare loaded GPUs with like ones
  gpufleet.cluster.acceptance_comparison:
"""

RETURN = r"""
suspects:
  description: The hosts to test again.
  returned: without O(final)
  type: list
  elements: str
by_host:
  description: Each host's C(findings), and its C(result) for the report.
  returned: with O(final)
  type: dict
"""
