#!/usr/bin/python
# Copyright: The gpufleet.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Decide which tested nodes return to service."""

from __future__ import annotations

DOCUMENTATION = r"""
module: acceptance_verdict
short_description: Decide which tested nodes return to service
version_added: 0.2.0
author: The gpufleet.cluster maintainers (@gpufleet)
description:
  - Internal to the role C(acceptance). Run once for the play.
options:
  ahead:
    description: Only write the report, so that a run that is killed leaves no held node as ok.
    type: bool
    default: false
"""

EXAMPLES = r"""
- name: Decide which tested nodes return to service
  gpufleet.cluster.acceptance_verdict:
"""

RETURN = r"""
by_host:
  description: For each held host, the C(record) that it is to keep, and the C(state) and C(reason) of its drain.
  returned: without O(ahead)
  type: dict
"""
