#!/usr/bin/python
# Copyright: The gpufleet.cluster maintainers
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Print where the support bundles are."""

from __future__ import annotations

DOCUMENTATION = r"""
module: bundle_summary
short_description: Print where the support bundles are
version_added: 0.1.0
author: The gpufleet.cluster maintainers (@gpufleet)
description:
  - Prints one line for each host of the play.
  - Internal to the role C(bundle). Use the role.
attributes:
  check_mode:
    description: Prints the folder in which each would be.
    support: full
  diff_mode:
    description: Changes no node, so there is no diff.
    support: N/A
"""

EXAMPLES = r"""
- name: Print where the support bundles are
  gpufleet.cluster.bundle_summary:
  run_once: true
"""

RETURN = r"""
bundles:
  description: By host, the path of each bundle that was written.
  returned: always
  type: dict
"""
